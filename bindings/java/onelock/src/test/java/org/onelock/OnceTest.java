package org.onelock;

import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.onelock.testing.Wait.eventually;

class OnceTest extends StoreFixture {
    private static final Codec<UUID> IDS = Codec.text(UUID::toString, UUID::fromString);

    private static <T> T mustNotRun(Grant grant) {
        throw new AssertionError("the work ran again");
    }

    /** Starts the work, and returns once it runs. It ends with the given future. */
    private static CompletableFuture<String> startWork(OnceRequest<String> request, CompletableFuture<String> end)
            throws InterruptedException {
        CountDownLatch started = new CountDownLatch(1);
        CompletableFuture<String> result = request.callAsync(grant -> {
            started.countDown();
            return end;
        });
        started.await();
        return result;
    }

    @OnEachStore
    void oneCallRunsAndItsDuplicatesGetTheResult(String name) throws Exception {
        Onelock store = open(name);
        List<Onelock> handles = List.of(store, contender(store));
        AtomicInteger started = new AtomicInteger();
        List<Outcome<UUID>> outcomes = runAll(threads, 12,
                () -> handles.get(started.getAndIncrement() % 2).once("k", IDS).execute(grant -> UUID.randomUUID()));
        assertThat(outcomes).filteredOn(Outcome::ran).hasSize(1);
        assertThat(outcomes).extracting(Outcome::value).containsOnly(outcomes.get(0).value());
        assertThat(store.forget("k")).isTrue();
        assertThat(store.once("k").run(Grant::check)).isTrue();
        assertThat(store.once("k").run(OnceTest::mustNotRun)).isFalse();
        assertThat(store.once("empty", Codec.text()).<RuntimeException>call(grant -> "")).isEmpty();
        assertThat(store.once("empty", Codec.text()).<RuntimeException>call(OnceTest::mustNotRun)).isEmpty();
    }

    @OnEachStore
    void aFailureReachesTheCallerAndTheNextCallRuns(String name) {
        Onelock store = open(name);
        OnceRequest<String> request = store.once("k", Codec.text()).atMostOnce();
        IOException failure = new IOException("checked");
        AtomicReference<Grant> kept = new AtomicReference<>();
        assertThatThrownBy(() -> request.call(grant -> {
            kept.set(grant);
            throw failure;
        })).isSameAs(failure);
        assertThat(kept.get().isHeld()).isFalse();
        assertThat(failureOf(request.callAsync(grant -> CompletableFuture.failedFuture(failure)))).isSameAs(failure);
        assertThatThrownBy(() -> request.call(grant -> {
            throw new OutcomeUnknownException("the bank did not answer");
        })).hasMessageContaining("bank");
        assertThatThrownBy(() -> request.call(OnceTest::mustNotRun)).isInstanceOf(OutcomeUnknownException.class);
        store.forget("k");
        assertThatThrownBy(() -> request.call(grant -> {
            throw new IllegalStateException(new InterruptedException());
        })).isInstanceOf(IllegalStateException.class);
        assertThatThrownBy(() -> request.call(OnceTest::mustNotRun)).isInstanceOf(OutcomeUnknownException.class);
    }

    @OnEachStore
    void aDuplicateWaitsProbesOrIsRefused(String name) throws Exception {
        Onelock store = open(name);
        OnceRequest<String> request = store.once("k", Codec.text()).fingerprint("a".repeat(600));
        CompletableFuture<String> end = new CompletableFuture<>();
        CompletableFuture<String> first = startWork(request, end);
        CompletableFuture<Outcome<String>> duplicate = request.executeAsync(OnceTest::mustNotRun);
        assertThatThrownBy(() -> request.waitFor(Duration.ZERO).call(OnceTest::mustNotRun))
                .isInstanceOf(LockBusyException.class);
        assertThatThrownBy(() -> request.fingerprint("a".repeat(601)).call(OnceTest::mustNotRun))
                .isInstanceOf(MismatchException.class);
        AtomicInteger probes = new AtomicInteger();
        assertThat(request.probe(() -> Optional.of("found").filter(any -> probes.incrementAndGet() >= 3))
                .<RuntimeException>call(OnceTest::mustNotRun)).isEqualTo("found");
        assertThatThrownBy(() -> request.probe(() -> {
            throw new IllegalStateException("no database");
        }).call(OnceTest::mustNotRun)).hasMessage("no database");
        end.complete("result");
        assertThat(first.get()).isEqualTo("result");
        assertThat(duplicate.get().value()).isEqualTo("result");
        assertThat(duplicate.get().ran()).isFalse();
    }

    @OnEachStore
    void cancellingEndsAWaitButWorkThatHasStartedIsRecorded(String name) throws Exception {
        Onelock store = open(name);
        OnceRequest<String> request = store.once("k", Codec.text());
        CompletableFuture<String> end = new CompletableFuture<>();
        startWork(request, end).cancel(true);
        CompletableFuture<Throwable> thrown = new CompletableFuture<>();
        Future<?> waiter = threads.submit(
                () -> thrown.complete(catchThrowable(() -> request.waitForever().call(OnceTest::mustNotRun))));
        awaitWaiters(store, "k", 1);
        waiter.cancel(true);
        assertThat(thrown.get()).isInstanceOf(CancelledException.class);
        end.complete("result");
        assertThat(request.<RuntimeException>call(OnceTest::mustNotRun)).isEqualTo("result");

        assertThat(store.once("interrupted").run(grant -> Thread.currentThread().interrupt())).isTrue();
        assertThat(Thread.interrupted()).isTrue();
        assertThat(store.once("interrupted").run(OnceTest::mustNotRun)).isFalse();
    }

    @OnEachStore
    void aResultThatCannotBeKeptStillCountsAsDone(String name) {
        Onelock store = open(name);
        OnceRequest<byte[]> large = store.once("large", Codec.bytes());
        assertThat(large.execute(grant -> new byte[512 * 1024 + 1]).kept()).isFalse();
        assertThatThrownBy(() -> large.call(OnceTest::mustNotRun)).isInstanceOf(ResultNotKeptException.class);
        assertThat(store.once("null", IDS).execute(grant -> null).kept()).isFalse();
        store.once("text", Codec.text()).call(grant -> "no UUID");
        assertThatThrownBy(() -> store.once("text", IDS).call(OnceTest::mustNotRun))
                .isInstanceOf(ResultNotKeptException.class).hasMessageContaining("decoded");
    }

    @OnEachStore
    void workThatLostItsLockIsToldAndKeepsItsResult(String name) {
        Onelock store = open(name);
        Throwable thrown = catchThrowable(() -> store.once("k", Codec.text()).call(grant -> {
            breakAndTell(store, "k", grant);
            return "mine";
        }));
        assertThat(thrown).isInstanceOfSatisfying(LockLostException.class, lost -> {
            assertThat(lost.workRan()).isTrue();
            assertThat(lost.result()).isEqualTo("mine");
        });
    }

    @OnEachStore
    void resultsExpireAndPeriodicWorkIsSkipped(String name) {
        Onelock store = open(name);
        OnceRequest<Void> brief = store.once("brief").keep(Duration.ofMillis(50));
        assertThat(brief.run(grant -> { })).isTrue();
        eventually(() -> brief.run(grant -> { }));
        OnceRequest<Void> hourly = store.once("hourly").every(HOUR);
        try (Hold running = store.lock("hourly").acquire()) {
            assertThat(hourly.run(OnceTest::mustNotRun)).isFalse();
        }
        assertThat(hourly.run(grant -> { })).isTrue();
        assertThat(hourly.run(OnceTest::mustNotRun)).isFalse();
        assertThatThrownBy(() -> store.once("hourly").run(OnceTest::mustNotRun)).isInstanceOf(MismatchException.class);
    }
}
