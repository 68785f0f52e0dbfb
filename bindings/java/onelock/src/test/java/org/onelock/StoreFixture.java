package org.onelock;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.onelock.testing.Servers;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.onelock.testing.Wait.eventually;

/** Opens stores and threads for a test, and closes them after it. "java-memory" is memory:// without native code. */
abstract class StoreFixture {
    static final Duration HOUR = Duration.ofHours(1);

    final ExecutorService threads = Executors.newCachedThreadPool();
    private final Map<Onelock, String> urls = new ConcurrentHashMap<>();

    Onelock open(String store) {
        boolean inJava = store.equals("java-memory");
        String url = Servers.privateUrl(inJava ? "memory" : store);
        System.setProperty("onelock.native", String.valueOf(!inJava));
        try {
            return openUrl(url);
        } finally {
            System.clearProperty("onelock.native");
        }
    }

    Onelock openUrl(String url) {
        Onelock opened = Onelock.open(url);
        urls.put(opened, url);
        return opened;
    }

    /** Another handle on the same store; for memory://, where there is none, the same. */
    Onelock contender(Onelock store) {
        return store.name().startsWith("memory") ? store : openUrl(urls.get(store));
    }

    static boolean isFree(Onelock store, String key) {
        Optional<Hold> hold = store.lock(key).tryAcquire();
        hold.ifPresent(Hold::close);
        return hold.isPresent();
    }

    static void awaitWaiters(Onelock store, String key, int count) {
        eventually(() -> store.status(key).waiterCount() >= count);
    }

    /** Breaks the lock, and makes its holder learn of that. */
    static void breakAndTell(Onelock store, String key, Grant grant) {
        assertThat(store.breakLock(key)).isTrue();
        eventually(() -> catchThrowable(grant::renew) instanceof LockLostException);
    }

    static Throwable failureOf(Future<?> future) {
        Throwable thrown = catchThrowable(() -> future.get(60, TimeUnit.SECONDS));
        assertThat(thrown).isInstanceOf(ExecutionException.class);
        return thrown.getCause();
    }

    static <T> List<T> runAll(ExecutorService executor, int count, Callable<T> task) throws Exception {
        List<T> results = new ArrayList<>();
        for (Future<T> each : executor.invokeAll(Collections.nCopies(count, task))) {
            results.add(each.get());
        }
        return results;
    }

    /** Closes the stores, and lets the collector free them. */
    void forgetStores() {
        urls.keySet().forEach(Onelock::close);
        urls.clear();
    }

    @AfterEach
    void closeAll() {
        forgetStores();
        threads.shutdownNow();
    }
}
