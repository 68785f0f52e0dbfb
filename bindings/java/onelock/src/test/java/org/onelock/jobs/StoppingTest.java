package org.onelock.jobs;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;
import org.onelock.CancelledException;
import org.onelock.DispatchEvent;
import org.onelock.DispatchEvent.Kind;
import org.onelock.Dispatcher;
import org.onelock.Job;
import org.onelock.JobHandlerFunction;
import org.onelock.JobInfo;
import org.onelock.JobState;
import org.onelock.Onelock;
import org.onelock.testing.Wait;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

@ParameterizedClass
@MethodSource("stores")
class StoppingTest extends JobFixture {
    private final CountDownLatch running = new CountDownLatch(1);
    private final CompletableFuture<Boolean> toldToStop = new CompletableFuture<>();

    private void runUntilInterrupted(Job job) throws InterruptedException {
        running.countDown();
        try {
            awaitInterrupt();
        } finally {
            toldToStop.complete(job.shouldStop());
        }
    }

    private void assertHandedBack(long id) {
        assertThat(info(id)).extracting(JobInfo::state, JobInfo::attempts).containsExactly(JobState.WAITING, 0);
    }

    @Test
    void aStopWaitsForAHandlerWithinTheGracePeriod() throws Exception {
        long id = add("");
        CountDownLatch mayReturn = new CountDownLatch(1);
        Dispatcher dispatcher = dispatcher().handle("t", job -> {
            running.countDown();
            await(mayReturn);
        }).start();
        await(running);
        dispatcher.ended().cancel(true);
        assertThat(dispatcher.stopAsync(HOUR)).isNotDone();
        mayReturn.countDown();
        dispatcher.stop(HOUR);
        assertThat(dispatcher.ended()).isCompleted();
        assertThat(info(id).state()).isEqualTo(JobState.DONE);
        dispatcher.close();
    }

    @Test
    void aHandlerIsInterruptedAfterTheGracePeriodAndLosesNoAttempt() throws Exception {
        long id = add("");
        Dispatcher dispatcher = dispatcher().handle("t", this::runUntilInterrupted).start();
        await(running);
        dispatcher.stop(Duration.ofMillis(20));
        assertThat(toldToStop).isCompletedWithValue(true);
        assertHandedBack(id);
    }

    @Test
    void aHandlerIsInterruptedAtItsTimeLimit() {
        long id = add("");
        dispatcher().timeLimit(Duration.ofMillis(500)).maxAttempts(1).handle("t", this::runUntilInterrupted).drain();
        assertThat(toldToStop).isCompletedWithValue(true);
        assertThat(info(id).error()).contains("time limit of 500 ms");
    }

    @Test
    void aHandlerIsInterruptedWhenItsJobIsCancelled() throws Exception {
        long id = add("");
        List<Kind> kinds = new CopyOnWriteArrayList<>();
        try (Dispatcher dispatcher = dispatcher(open("ttl=2s").jobs()).listener(event -> kinds.add(event.kind()))
                .handle("t", this::runUntilInterrupted).start()) {
            await(running);
            jobs.cancel(id);
            assertThat(await(toldToStop)).isTrue();
        }
        assertThat(kinds).contains(Kind.REJECTED);
        assertThat(info(id).state()).isEqualTo(JobState.CANCELLED);
    }

    @Test
    void anInterruptEndsADrain() {
        long id = add("");
        Thread caller = Thread.currentThread();
        assertThatThrownBy(dispatcher().handle("t", job -> {
            caller.interrupt();
            awaitInterrupt();
        })::drain).isInstanceOf(CancelledException.class);
        assertThat(Thread.interrupted()).isTrue();
        assertHandedBack(id);
    }

    @Test
    void closingTheStoreInterruptsHandlersAndRecordsTheirJobs() throws Exception {
        long id = add("");
        Onelock store = open("timeout=1h");
        Dispatcher.Builder builder = dispatcher(store.jobs()).handle("t", this::runUntilInterrupted);
        Dispatcher dispatcher = builder.start();
        await(running);
        store.close();
        assertHandedBack(id);
        await(dispatcher.ended());
        assertThatThrownBy(builder::start).isInstanceOf(CancelledException.class);
        assertThatThrownBy(store.jobs()::counts).isInstanceOf(CancelledException.class);
    }

    @Test
    void aHandlerMayCloseTheStore() {
        long id = add("");
        Onelock store = open("timeout=1h");
        assertThatThrownBy(dispatcher(store.jobs()).handle("t", job -> store.close())::drain)
                .isInstanceOf(CancelledException.class).hasMessageContaining("closed");
        assertThat(info(id).state()).isEqualTo(JobState.DONE);
    }

    @Test
    void aListenerMayCloseTheStoreWhileAHandlerRuns() throws Exception {
        long id = add("stay");
        Onelock store = open("timeout=1h");
        Dispatcher dispatcher = dispatcher(store.jobs()).handle("t", job -> {
            if (job.id() == id) {
                runUntilInterrupted(job);
            }
        }).listener(event -> {
            if (event.kind() == Kind.DONE) {
                store.close();
            }
        }).start();
        await(running);
        add("");
        await(dispatcher.ended());
        assertHandedBack(id);
    }

    @Test
    void aHandlerAndAListenerMayCloseTheirDispatcher() throws Exception {
        CompletableFuture<Dispatcher> own = new CompletableFuture<>();
        own.complete(dispatcher().handle("t", job -> own.join().close()).listener(event -> {
            if (event.kind() != DispatchEvent.Kind.STARTED) {
                own.join().close();
            }
        }).start());
        long id = add("");
        await(own.join().ended());
        assertThat(info(id).state()).isEqualTo(JobState.DONE);
    }

    @Test
    void aHandlerCannotDrain() {
        long id = add("");
        dispatcher().maxAttempts(1).handle("t", job -> dispatcher().handle("t", inner -> { }).drain()).drain();
        assertThat(info(id).error()).contains("cannot drain");
    }

    @Test
    void aCallbackOfEndedDoesNotDelayAStop() throws Exception {
        add("");
        Dispatcher dispatcher = dispatcher().handle("t", this::runUntilInterrupted).start();
        await(running);
        CompletableFuture<Void> stopReturned = new CompletableFuture<>();
        Thread stopper = new Thread(() -> {
            dispatcher.stop(HOUR);
            stopReturned.complete(null);
        });
        stopper.start();
        Wait.eventually(() -> stopper.getState() == Thread.State.WAITING);
        CompletableFuture<Void> callback = dispatcher.ended().thenRun(() -> {
            if (Thread.currentThread() != stopper) {
                stopReturned.join();
            }
        });
        dispatcher.stopAsync(Duration.ZERO);
        await(callback);
        assertThat(await(toldToStop)).isTrue();
    }

    @Test
    void callsFromManyThreadsMayRaceWithTheEnd() throws Exception {
        addMany(2000);
        for (int round = 0; round < 20; round++) {
            Onelock store = open("timeout=10s");
            AtomicReference<Job> last = new AtomicReference<>();
            JobHandlerFunction remember = last::set;
            Dispatcher dispatcher = dispatcher(store.jobs()).handle("t", remember).start();
            add("");
            Wait.eventually(() -> last.get() != null);
            List<Thread> threads = new ArrayList<>();
            for (Runnable call : List.<Runnable>of(store::close, dispatcher::close, () -> {
                for (int i = 0; i < 2000; i++) {
                    last.get().shouldStop();
                    dispatcher.stopAsync(HOUR);
                }
            })) {
                threads.add(new Thread(call));
            }
            threads.forEach(Thread::start);
            System.gc();
            for (Thread thread : threads) {
                thread.join();
            }
            await(dispatcher.ended());
            assertThat(jobs.counts("t").running()).isZero();
        }
    }
}
