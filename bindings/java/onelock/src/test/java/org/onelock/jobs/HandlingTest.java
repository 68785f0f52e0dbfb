package org.onelock.jobs;

import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledForJreRange;
import org.junit.jupiter.api.condition.JRE;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;
import org.onelock.DispatchEvent;
import org.onelock.DispatchEvent.Kind;
import org.onelock.Dispatcher;
import org.onelock.Job;
import org.onelock.JobInfo;
import org.onelock.JobState;
import org.onelock.NewJob;
import org.onelock.PermanentJobFailure;
import org.onelock.testing.Wait;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.tuple;

@ParameterizedClass
@MethodSource("stores")
class HandlingTest extends JobFixture {
    @Test
    void aHandlerGetsItsJobWhichStaysUsableAfterwards() throws Exception {
        byte[] payload = new byte[1 << 20];
        new Random(1).nextBytes(payload);
        long id = jobs.add(NewJob.of("t", payload).withKey("k")).id();
        CompletableFuture<Job> kept = new CompletableFuture<>();
        dispatcher().name("clerk").maxAttempts(1).handle("t", job -> {
            assertThat(job.shouldStop()).isFalse();
            assertThat(job.remaining()).isPositive();
            kept.complete(job);
        }).drain();

        Job job = await(kept);
        assertThat(job.payload()).isEqualTo(payload);
        assertThat(job).extracting(Job::id, Job::type, Job::attempt, Job::key, Job::added)
                .containsExactly(id, "t", 1, "k", info(id).added());
        assertThat(job.shouldStop()).isTrue();
        assertThat(job.remaining()).isZero();
        assertThat(info(id)).extracting(JobInfo::state, JobInfo::worker).containsExactly(JobState.DONE, "clerk");
    }

    @Test
    void anExceptionIsRetriedAndAPermanentFailureIsNot() {
        long id = add("");
        List<DispatchEvent> events = new CopyOnWriteArrayList<>();
        try (Dispatcher dispatcher = dispatcher().listener(events::add).handle("t", job -> {
            switch (job.attempt()) {
                case 1 -> throw new IOException("später");
                case 2 -> throw new StackOverflowError();
                default -> throw new PermanentJobFailure("no such user", new IOException("404"));
            }
        }).start()) {
            assertThat(awaitState(id, JobState.FAILED).error()).contains("no such user", "IOException: 404");
        }
        assertThat(events).extracting(DispatchEvent::kind, DispatchEvent::type, DispatchEvent::jobId).containsExactly(
                tuple(Kind.STARTED, null, 0L), tuple(Kind.RETRYING, "t", id), tuple(Kind.RETRYING, "t", id),
                tuple(Kind.FAILED, "t", id), tuple(Kind.STOPPED, null, 0L));
        assertThat(events.get(1).message()).isEqualTo("java.io.IOException: später");
        assertThat(events.get(1).runTime()).isPositive();
    }

    @Test
    void anyExceptionBecomesTheJobsError() {
        long odd = add("odd");
        long broken = add("broken");
        dispatcher().maxAttempts(1).workers(1).handle("t", job -> {
            throw job.id() == odd ? new IOException("\0\ud800" + "€".repeat(1000)) : new IOException() {
                @Override
                public String toString() {
                    throw new IllegalStateException();
                }
            };
        }).drain();
        assertThat(info(odd).error()).contains("€€€").hasSizeLessThan(508);
        assertThat(info(broken).error()).contains("cannot be turned into text");
    }

    @Test
    void twoDispatchersRunEachJobOnceDespiteAFailingListener() {
        addMany(1000);
        List<String> payloads = new CopyOnWriteArrayList<>();
        Dispatcher.Builder builder = dispatcher().handle("t", job -> payloads.add(job.payloadText()));
        try (Dispatcher other = builder.prefetch(5).start()) {
            builder.prefetch(0).listener(event -> {
                throw new IllegalStateException();
            }).drain();
        }
        assertThat(payloads).hasSize(1000).doesNotHaveDuplicates();
        assertThat(jobs.counts("t").done()).isEqualTo(1000);
    }

    @Test
    void jobsWithOneKeyRunInOrder() {
        List<String> expected = IntStream.range(0, 20).mapToObj(String::valueOf).toList();
        jobs.addAll(expected.stream().map(payload -> NewJob.of("t", payload).withKey("k")).toList());
        List<String> payloads = new CopyOnWriteArrayList<>();
        dispatcher().handle("t", job -> payloads.add(job.payloadText())).drain();
        assertThat(payloads).isEqualTo(expected);
    }

    @Test
    void thePoolGrowsToItsLimitAndShrinksWhenIdle() {
        addMany(100);
        Set<Thread> threads = ConcurrentHashMap.newKeySet();
        CountDownLatch allRunning = new CountDownLatch(8);
        Dispatcher.Builder builder = dispatcher().minWorkers(2).workers(8).handle("t", job -> {
            threads.add(Thread.currentThread());
            allRunning.countDown();
            await(allRunning);
        });
        builder.drain();
        assertThat(threads).hasSize(8);

        threads.clear();
        CountDownLatch allRunningAgain = new CountDownLatch(8);
        jobs.addAll(IntStream.range(0, 8).mapToObj(index -> NewJob.of("u", "")).toList());
        try (Dispatcher dispatcher = builder.idleTime(Duration.ofMillis(20)).handle("u", job -> {
            threads.add(Thread.currentThread());
            allRunningAgain.countDown();
            await(allRunningAgain);
        }).start()) {
            Wait.eventually(() -> threads.size() == 8 && threads.stream().filter(Thread::isAlive).count() == 2);
        }
    }

    @Test
    void jobsRunOnTheThreadsThatExistWhenNoMoreCanStart() {
        addMany(20);
        AtomicInteger made = new AtomicInteger();
        ThreadFactory onlyOne = task -> made.getAndIncrement() == 0 ? new Thread(task) : null;
        dispatcher().minWorkers(1).threadFactory(onlyOne).maxAttempts(1).handle("t", job -> { }).drain();
        assertThat(jobs.counts("t").done()).isEqualTo(20);
        Dispatcher.Builder withNoThread = dispatcher().threadFactory(onlyOne).handle("t", job -> { });
        assertThatIllegalArgumentException().isThrownBy(withNoThread::start).withMessageContaining("thread factory");
    }

    @Test
    void aHandlersInterruptDoesNotReachTheNextJob() {
        addMany(20);
        dispatcher().workers(1).maxAttempts(1).handle("t", job -> {
            assertThat(Thread.currentThread().isInterrupted()).isFalse();
            Thread.currentThread().interrupt();
        }).drain();
        assertThat(jobs.counts("t").done()).isEqualTo(20);
    }

    @Test
    @EnabledForJreRange(min = JRE.JAVA_21)
    void aThousandVirtualThreadsRunAndAreInterrupted() throws Exception {
        Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
        ThreadFactory virtual =
                (ThreadFactory) Class.forName("java.lang.Thread$Builder").getMethod("factory").invoke(builder);
        addMany(1000);
        CountDownLatch allRunning = new CountDownLatch(1000);
        Dispatcher dispatcher = dispatcher().workers(1000).threadFactory(virtual).handle("t", job -> {
            allRunning.countDown();
            awaitInterrupt();
        }).start();
        await(allRunning);
        dispatcher.stop(Duration.ZERO);
        assertThat(jobs.list("t", JobState.WAITING)).hasSize(1000).allMatch(job -> job.attempts() == 0);
    }
}
