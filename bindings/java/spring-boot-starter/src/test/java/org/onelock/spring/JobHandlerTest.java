package org.onelock.spring;

import com.zaxxer.hikari.HikariDataSource;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledForJreRange;
import org.junit.jupiter.api.condition.JRE;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.onelock.Job;
import org.onelock.Jobs;
import org.onelock.NewJob;
import org.onelock.testing.Servers;
import org.onelock.testing.Wait;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.context.SmartLifecycle;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.support.TransactionTemplate;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

@ExtendWith(OutputCaptureExtension.class)
class JobHandlerTest {
    record Mail(String to) {
    }

    static class Seen {
        final List<String> all = new CopyOnWriteArrayList<>();
        final CountDownLatch finish = new CountDownLatch(1);
    }

    static class Handlers {
        @Autowired
        private Seen seen;

        @JobHandler("${test.type:mail}")
        @WithLock("mail:#{#mail.to}")
        public void mail(Mail mail) {
            seen.all.add(mail + " locked " + Locks.current().isHeld());
        }

        @JobHandler("text")
        void text(String text, Job job) throws IOException {
            if (job.attempt() == 1) {
                throw new IOException("try again");
            }
            seen.all.add(text + " in attempt " + job.attempt());
        }

        @JobHandler("bytes")
        public void bytes(byte[] bytes) {
            seen.all.add(Arrays.toString(bytes));
        }

        @JobHandler("slow")
        @WithLock("slow")
        public void slow() throws InterruptedException {
            seen.all.add("started");
            seen.finish.await();
            seen.all.add("finished, locked " + Locks.current().isHeld());
        }
    }

    @TempDir
    private Path directory;

    private App onFile() {
        return new App(Handlers.class, Seen.class, Reports.class).with("onelock.jobs.url=file://" + directory,
                "onelock.jobs.retry-delay=1ms", "onelock.jobs.poll-interval=10ms");
    }

    @Test
    void decodesPayloadsAndCallsThroughTheProxy() {
        try (App app = onFile().start()) {
            app.get(Jobs.class).addAll(List.of(NewJob.of("mail", "{\"to\":\"ann\"}"), NewJob.of("text", "é"),
                    NewJob.of("bytes", new byte[] {0, -1}), NewJob.of("mail", "not JSON")));
            List<String> reports = app.get(Reports.class).all;
            Wait.eventually(() -> reports.containsAll(List.of("DONE mail", "DONE text", "DONE bytes", "FAILED mail")));
            assertThat(app.get(Seen.class).all)
                    .containsExactlyInAnyOrder("Mail[to=ann] locked true", "é in attempt 2", "[0, -1]");
            assertThat(reports).contains("RETRYING text").doesNotContain("RETRYING mail");
        }
    }

    private Seen startSlowJob(App app) {
        Seen seen = app.get(Seen.class);
        app.get(Jobs.class).add(NewJob.of("slow", ""));
        Wait.eventually(() -> seen.all.contains("started"));
        return seen;
    }

    @Test
    void shutdownWaitsForARunningJob() {
        App app = onFile().start();
        Reports reports = app.get(Reports.class);
        SmartLifecycle dispatch = app.get(JobDispatch.class);
        Seen seen = startSlowJob(app);
        CompletableFuture<Void> closed = CompletableFuture.runAsync(app::close);
        Wait.eventually(() -> !dispatch.isRunning());
        assertThat(closed).isNotDone();
        seen.finish.countDown();
        closed.join();
        assertThat(seen.all).endsWith("finished, locked true");
        assertThat(reports.all).contains("DONE slow");
    }

    @Test
    void aJobIsHandedBackAfterTheGracePeriod() {
        App app = onFile().with("onelock.jobs.grace=10ms").start();
        Reports reports = app.get(Reports.class);
        startSlowJob(app);
        app.close();
        assertThat(reports.all).contains("HANDED_BACK slow");
    }

    static class ThreadReporter {
        final CompletableFuture<Thread> thread = new CompletableFuture<>();

        @JobHandler("thread")
        public void report() {
            thread.complete(Thread.currentThread());
        }
    }

    @Test
    @EnabledForJreRange(min = JRE.JAVA_21)
    void usesVirtualThreadsIfTheApplicationDoes() {
        try (App app = new App(ThreadReporter.class).with("onelock.url=file://" + directory,
                "onelock.jobs.poll-interval=10ms", "spring.threads.virtual.enabled=true").start()) {
            app.get(Jobs.class).add(NewJob.of("thread", ""));
            assertThat(app.get(ThreadReporter.class).thread.join().toString()).startsWith("VirtualThread");
        }
    }

    @Test
    void anInstanceCanLeaveTheJobsToOthers() {
        try (App app = onFile().with("onelock.jobs.dispatch=false").start()) {
            assertThat(app.get(JobDispatch.class).isRunning()).isFalse();
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void startsOnMemoryWithAWarning(boolean nativeCode, CapturedOutput output) {
        try (App app = new App(Handlers.class, Seen.class).nativeCode(nativeCode).start()) {
            assertThat(output).contains("memory:// has no jobs", "[bytes, mail, slow, text]", "onelock.jobs.url");
        }
    }

    @Test
    void anotherStoreWithoutJobsFailsTheStart() {
        assertThat(new App(Handlers.class, Seen.class).with("onelock.url=" + Servers.url("redis")).startFailure())
                .contains("set onelock.jobs.url");
    }

    @Test
    void refusesTwoHandlersOfOneType() {
        assertThat(onFile().with("test.type=text").startFailure()).contains("\"text\" already has a handler");
    }

    @Test
    void refusesAJobInATransactionOnAnotherDataSource() {
        try (App app = new App(Database.class).with("onelock.jobs.url=" + Servers.privateUrl("mariadb")).start();
                HikariDataSource other = new Database().dataSource()) {
            new TransactionTemplate(new DataSourceTransactionManager(other)).executeWithoutResult(status -> {
                // This read binds a connection of the primary DataSource to the thread.
                app.get(Database.Rows.class).count("any");
                assertThatThrownBy(() -> app.get(TransactionalJobs.class).add("mail", "text"))
                        .isInstanceOf(IllegalStateException.class).hasMessageContaining("no transaction");
            });
            assertThat(app.get(Jobs.class).list("mail", null)).isEmpty();
        }
    }

    @Test
    void addsAJobInTheCurrentTransaction() {
        try (App app = new App(Database.class, Handlers.class, Seen.class).with("onelock.jobs.poll-interval=10ms",
                "onelock.jobs.url=" + Servers.privateUrl("mariadb")).start()) {
            TransactionalJobs jobs = app.get(TransactionalJobs.class);
            TransactionTemplate transaction = new TransactionTemplate(app.get(PlatformTransactionManager.class));
            assertThatThrownBy(() -> jobs.add("mail", new Mail("none"))).hasMessageContaining("@Transactional");
            transaction.executeWithoutResult(status -> {
                jobs.add("mail", new Mail("rolled back"));
                status.setRollbackOnly();
            });
            transaction.execute(status -> jobs.add("mail", new Mail("committed")));
            Wait.eventually(() -> app.get(Jobs.class).counts("mail").done() == 1);
            assertThat(app.get(Jobs.class).list("mail", null)).hasSize(1);
            assertThat(app.get(Seen.class).all).containsExactly("Mail[to=committed] locked true");
        }
    }
}
