package org.onelock;

import java.lang.ref.WeakReference;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.Lock;
import org.junit.jupiter.api.Test;
import org.onelock.testing.Servers;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.onelock.testing.Wait.eventually;

class LockTest extends StoreFixture {
    @OnEachStore
    void aHoldExcludesOthersAndTokensRise(String name) {
        Onelock store = open(name);
        Onelock other = contender(store);
        Hold first = store.lock("user:7", "téam:😀", "user:7").label("join").acquire();
        assertThat(first.isHeld()).isTrue();
        assertThat(first.remaining()).isPositive();
        assertThat(first.token(2)).isEqualTo(first.token()).isPositive();
        assertThatThrownBy(() -> other.lock("free", "téam:😀").waitFor(Duration.ofMillis(20)).acquire())
                .isInstanceOf(LockBusyException.class).hasMessageContaining("téam:😀");
        assertThat(isFree(other, "free")).isTrue();
        first.close();
        first.close();
        assertThat(first.isHeld()).isFalse();
        assertThatThrownBy(first::check).isInstanceOf(LockLostException.class).hasMessageContaining("released");
        assertThat(other.lock("téam:😀").<Long, RuntimeException>call(Grant::token)).isGreaterThan(first.token(1));
    }

    @OnEachStore
    void plainFieldsAreSafeUnderTheLock(String name) throws Exception {
        Onelock store = open(name);
        Onelock other = contender(store);
        int[] count = {0};
        AtomicInteger started = new AtomicInteger();
        runAll(threads, 6, () -> {
            LockRequest request = started.getAndIncrement() % 2 == 0 ? store.lock("a", "b") : other.lock("b", "a");
            for (int i = 0; i < 25; i++) {
                request.run(grant -> {
                    int seen = count[0];
                    Thread.yield();
                    count[0] = seen + 1;
                });
            }
            return null;
        });
        assertThat(count[0]).isEqualTo(150);
    }

    @OnEachStore
    void sharedHoldsAndPermitsAdmitSeveral(String name) {
        Onelock store = open(name);
        if (!store.supports(Feature.SHARES)) {
            assertThatThrownBy(() -> store.lock("k").shared().acquire()).hasMessageContaining("no shared locks");
            return;
        }
        LockRequest permit = store.lock("pool").permits(2);
        try (Hold a = store.lock("k").shared().acquire(); Hold b = contender(store).lock("k").shared().acquire();
                Hold c = permit.acquire(); Hold d = permit.acquire()) {
            assertThat(a.token()).isZero();
            assertThat(store.status("k").holderCount()).isEqualTo(2);
            assertThat(isFree(store, "k")).isFalse();
            assertThatThrownBy(() -> store.lock("k").reentrant().waitForever().acquire())
                    .isInstanceOf(LockBusyException.class).hasMessageContaining("wait for itself");
            assertThatThrownBy(store.lock("k").asLock()::lock).isInstanceOf(LockBusyException.class);
            assertThatThrownBy(store.lock("k").asLock()::lockInterruptibly).isInstanceOf(LockBusyException.class);
            assertThat(permit.tryAcquire()).isEmpty();
            assertThatIllegalArgumentException().isThrownBy(() -> permit.permits(3).tryAcquire());
        }
        assertThat(isFree(store, "pool")).isTrue();
    }

    @OnEachStore
    void onlyTheOwnerEntersAgain(String name) throws Exception {
        Onelock store = open(name);
        LockRequest request = store.lock("k").reentrant();
        try (Hold outer = request.acquire()) {
            try (Hold inner = request.acquire()) {
                assertThat(inner.token()).isEqualTo(outer.token());
            }
            assertThat(threads.submit(request::tryAcquire).get()).isEmpty();
            assertThat(store.lock("k").tryAcquire()).isEmpty();
        }
        LockRequest named = request.owner("order 7");
        try (Hold outer = named.acquireAsync().get(); Hold inner = threads.submit(named::acquire).get()) {
            assertThat(inner.token()).isEqualTo(outer.token());
            assertThat(request.tryAcquire()).isEmpty();
        }
        assertThatIllegalArgumentException().isThrownBy(request::acquireAsync).withMessageContaining("owner");
    }

    @OnEachStore
    void aLossIsToldAndEndsReentry(String name) throws Exception {
        Onelock store = open(name);
        CompletableFuture<LockLostException> told = new CompletableFuture<>();
        Hold hold = store.lock("k").maxHold(Duration.ofMillis(50)).onLost(told::complete).acquire();
        assertThat(told.get().getMessage()).contains("\"k\"");
        assertThat(hold.isHeld()).isFalse();
        assertThat(hold.remaining()).isZero();
        assertThatThrownBy(() -> store.lock("k").reentrant().acquire()).isInstanceOf(LockLostException.class);
        assertThatThrownBy(hold::close).isInstanceOf(LockLostException.class);
        assertThatThrownBy(() -> store.lock("k").run(grant -> breakAndTell(store, "k", grant)))
                .isInstanceOf(LockLostException.class);
    }

    @OnEachStore
    void anInterruptEndsAWaitButNotARelease(String name) throws Exception {
        Onelock store = open(name);
        Hold hold = store.lock("k").acquire();
        CompletableFuture<Boolean> stillInterrupted = new CompletableFuture<>();
        Future<?> waiter = threads.submit(() -> {
            Throwable thrown = catchThrowable(() -> store.lock("a", "k").waitForever().acquire());
            stillInterrupted.complete(thrown instanceof CancelledException && Thread.interrupted());
        });
        awaitWaiters(store, "k", 1);
        waiter.cancel(true);
        assertThat(stillInterrupted.get()).isTrue();
        Thread.currentThread().interrupt();
        hold.close();
        assertThatThrownBy(() -> store.lock("k").acquire()).isInstanceOf(CancelledException.class);
        assertThat(Thread.interrupted()).isTrue();
        store.lock("a", "k").acquire().close();
    }

    @OnEachStore
    void aFutureThatIsAbandonedLeavesNothingHeld(String name) throws Exception {
        Onelock store = open(name);
        for (int round = 0; round < 20; round++) {
            Hold hold = store.lock("k").acquire();
            CompletableFuture<Hold> waiting = store.lock("k").waitForever().acquireAsync();
            CompletableFuture<Void> closed = hold.closeAsync();
            if (round % 2 == 0) {
                closed.get();
            }
            if (!waiting.cancel(false)) {
                waiting.get().close();
            }
        }
        eventually(() -> isFree(store, "k"));
    }

    @OnEachStore
    void asynchronousWorkKeepsItsLockUntilItCompletes(String name) throws Exception {
        Onelock store = open(name);
        CompletableFuture<String> work = new CompletableFuture<>();
        CountDownLatch started = new CountDownLatch(1);
        CompletableFuture<String> result = store.lock("k").callAsync(grant -> {
            started.countDown();
            return work;
        });
        started.await();
        assertThat(failureOf(store.lock("k").waitFor(Duration.ZERO).acquireAsync()))
                .isInstanceOf(LockBusyException.class);
        work.complete("done");
        assertThat(result.get()).isEqualTo("done");
        assertThat(failureOf(store.lock("k").callAsync(grant -> {
            throw new IllegalStateException("failed");
        }))).hasMessage("failed");
        assertThatIllegalArgumentException().isThrownBy(() -> store.lock("k").call(grant -> work))
                .withMessageContaining("callAsync");
        assertThat(isFree(store, "k")).isTrue();
    }

    @OnEachStore
    void itIsAJavaLock(String name) throws Exception {
        Onelock store = open(name);
        Lock lock = store.lock("k").asLock();
        Thread.currentThread().interrupt();
        lock.lock();
        assertThatThrownBy(lock::lockInterruptibly).isInstanceOf(InterruptedException.class);
        assertThat(lock.tryLock()).isTrue();
        assertThat(threads.submit(() -> lock.tryLock(10, TimeUnit.MILLISECONDS)).get()).isFalse();
        assertThat(failureOf(threads.submit(lock::unlock))).isInstanceOf(IllegalMonitorStateException.class);
        lock.unlock();
        assertThat(isFree(store, "k")).isFalse();
        store.lock("k").asLock().unlock();
        assertThat(isFree(store, "k")).isTrue();
        assertThatThrownBy(lock::unlock).isInstanceOf(IllegalMonitorStateException.class);
    }

    @OnEachStore
    void aMinimumHoldAndATicketOutlastTheirObjects(String name) {
        Onelock store = open(name);
        Onelock other = contender(store);
        store.lock("min").minHold(HOUR).acquire().close();
        assertThat(isFree(other, "min")).isFalse();
        store.lock("short").minHold(Duration.ofMillis(30)).acquire().close();
        other.lock("short").acquire().close();
        Hold hold = store.lock("a", "b").acquire();
        if (!store.supports(Feature.TICKETS)) {
            assertThatThrownBy(() -> hold.detach(HOUR)).hasMessageContaining("no tickets");
            assertThat(hold.isHeld()).isTrue();
            return;
        }
        String ticket = hold.detach(HOUR);
        hold.close();
        other.extendTicket(ticket, HOUR);
        assertThat(isFree(other, "b")).isFalse();
        other.releaseTicket(ticket);
        assertThat(isFree(other, "b")).isTrue();
        assertThatThrownBy(() -> other.releaseTicket(ticket)).isInstanceOf(LockLostException.class);
        assertThatIllegalArgumentException().isThrownBy(() -> other.releaseTicket("nonsense"));
    }

    @OnEachStore
    void closingCancelsWaitsAndEndsHolds(String name) throws Exception {
        Onelock store = open(name);
        CompletableFuture<LockLostException> told = new CompletableFuture<>();
        Hold hold = store.lock("k").onLost(told::complete).acquire();
        Future<Hold> blocked = threads.submit(() -> store.lock("k").waitForever().acquire());
        Future<Hold> pending = store.lock("k").waitForever().acquireAsync();
        awaitWaiters(store, "k", 2);
        store.close();
        assertThat(failureOf(blocked)).isInstanceOf(CancelledException.class);
        assertThat(failureOf(pending)).isInstanceOf(CancelledException.class);
        assertThat(told.get()).hasMessageContaining("closed");
        assertThat(failureOf(hold.closeAsync())).isInstanceOf(LockLostException.class);
        assertThatThrownBy(() -> store.lock("k").acquire()).isInstanceOf(CancelledException.class);
        assertThatThrownBy(() -> store.status("k")).isInstanceOf(CancelledException.class);
        assertThatThrownBy(() -> store.once("k").run(grant -> { })).isInstanceOf(CancelledException.class);
    }

    @Test
    void theCollectorDoesNotReleaseALock() {
        String url = Servers.privateUrl("file");
        WeakReference<Onelock> forgotten = new WeakReference<>(Onelock.open(url));
        forgotten.get().lock("singleton").acquire();
        eventually(() -> {
            System.gc();
            return forgotten.get() == null;
        });
        Onelock other = openUrl(url);
        assertThatThrownBy(() -> other.lock("singleton").waitFor(Duration.ofMillis(200)).acquire())
                .isInstanceOf(LockBusyException.class);
    }
}
