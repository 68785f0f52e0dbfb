package org.onelock;

import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledForJreRange;
import org.junit.jupiter.api.condition.JRE;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

@EnabledForJreRange(min = JRE.JAVA_21)
class VirtualThreadTest extends StoreFixture {
    private ExecutorService virtual;

    @BeforeEach
    void startVirtualThreads() throws Exception {
        virtual = (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
    }

    /** If a waiter pinned its carrier, most of these threads could not start to wait. */
    @ParameterizedTest
    @ValueSource(strings = {"memory", "java-memory", "redis"})
    void tenThousandWaitersPinNoCarrierAndShareNoOwner(String name) throws Exception {
        Onelock store = open(name);
        LockRequest request = store.lock("k").reentrant().waitForever();
        AtomicInteger inside = new AtomicInteger();
        Hold gate = request.acquire();
        Future<List<Integer>> together = threads.submit(() -> runAll(virtual, 10_000, () -> request.call(grant -> {
            int count = inside.incrementAndGet();
            Thread.yield();
            request.run(Grant::check);
            inside.decrementAndGet();
            return count;
        })));
        awaitWaiters(store, "k", 10_000);
        gate.close();
        assertThat(together.get()).containsOnly(1);
    }

    @OnEachStore
    void duplicatesOfRunOncePinNoCarrier(String name) throws Exception {
        Onelock store = open(name);
        CountDownLatch allStarted = new CountDownLatch(1000);
        List<Boolean> ran = runAll(virtual, 1000, () -> {
            allStarted.countDown();
            return store.once("k").run(grant -> allStarted.await());
        });
        assertThat(ran).containsOnlyOnce(true);
    }

    @OnEachStore
    void anInterruptEndsAWait(String name) throws Exception {
        Onelock store = open(name);
        try (Hold hold = store.lock("k").acquire()) {
            CompletableFuture<Throwable> thrown = new CompletableFuture<>();
            Future<?> waiter =
                    virtual.submit(() -> thrown.complete(catchThrowable(store.lock("k").asLock()::lockInterruptibly)));
            awaitWaiters(store, "k", 1);
            waiter.cancel(true);
            assertThat(thrown.get()).isInstanceOf(InterruptedException.class);
        }
        store.lock("k").acquire().close();
    }

    @Test
    void aRequestThatGetsNoAnswerPinsNoCarrier() throws Exception {
        int count = Runtime.getRuntime().availableProcessors() + 8;
        try (ServerSocket silent = new ServerSocket(0, 50, InetAddress.getLoopbackAddress())) {
            Onelock store = openUrl("redis://127.0.0.1:" + silent.getLocalPort() + "?timeout=3s");
            CountDownLatch started = new CountDownLatch(count);
            List<Future<KeyStatus>> requests = Stream.generate(() -> virtual.submit(() -> {
                started.countDown();
                return store.status("k");
            })).limit(count).toList();
            started.await();
            assertThat(requests).noneMatch(Future::isDone);
        }
    }
}
