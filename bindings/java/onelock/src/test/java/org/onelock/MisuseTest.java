package org.onelock;

import java.time.Duration;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import static org.assertj.core.api.Assertions.assertThat;

/** Calls in any order, from any thread, may throw but must not crash the JVM or hang. */
class MisuseTest extends StoreFixture {
    private final AtomicReference<Grant> grant = new AtomicReference<>();
    private final AtomicReference<Hold> hold = new AtomicReference<>();

    private void keep(Hold acquired) {
        grant.set(acquired);
        Optional.ofNullable(hold.getAndSet(acquired)).ifPresent(Hold::closeAsync);
    }

    private void callOne(Onelock store, Random random) {
        String key = "k" + random.nextInt(3);
        Duration brief = Duration.ofMillis(1 + random.nextInt(3));
        LockRequest lock = store.lock(key).waitFor(brief).onLost(loss -> hold.get().closeAsync());
        switch (random.nextInt(14)) {
            case 0 -> keep(lock.acquire());
            case 1 -> lock.maxHold(brief).acquireAsync().thenAccept(this::keep);
            case 2 -> lock.acquireAsync().orTimeout(1, TimeUnit.MILLISECONDS).thenAccept(this::keep);
            case 3 -> hold.get().close();
            case 4 -> hold.get().closeAsync();
            case 5 -> store.releaseTicket(hold.get().detach(brief));
            case 6 -> grant.get().renew();
            case 7 -> grant.get().remaining();
            case 8 -> store.once(key).waitFor(brief).keep(brief).run(grant::set);
            case 9 -> store.once(key).waitFor(brief).callAsync(given -> {
                grant.set(given);
                return CompletableFuture.completedFuture(null);
            }).cancel(true);
            case 10 -> store.breakLock(key);
            case 11 -> store.watchLeader(key, status -> store.list("")).close();
            case 12 -> store.schedule("s", "* * * * *").start((run, given) -> grant.set(given)).close();
            default -> store.addListener(event -> grant.get().isHeld());
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"memory", "java-memory", "file", "redis"})
    void callsInAnyOrderOnlyThrow(String name) throws Exception {
        AtomicInteger succeeded = new AtomicInteger();
        AtomicLong seeds = new AtomicLong();
        for (int round = 0; round < 8; round++) {
            Onelock store = open(name);
            keep(store.lock("first").acquire());
            runAll(threads, 4, () -> {
                Random random = new Random(seeds.incrementAndGet());
                int closeAt = 40 + random.nextInt(40);
                for (int call = 0; call < 80; call++) {
                    try {
                        if (call == closeAt) {
                            store.close();
                        }
                        callOne(store, random);
                        succeeded.incrementAndGet();
                    } catch (OnelockException expected) {
                        assertThat(expected.getMessage()).isNotEmpty();
                    }
                }
                return null;
            });
            forgetStores();
            System.gc();
        }
        assertThat(succeeded).hasValueGreaterThan(500);
    }
}
