package org.onelock.spring.metrics;

import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.onelock.Hold;
import org.onelock.Jobs;
import org.onelock.LockLostException;
import org.onelock.NewJob;
import org.onelock.Onelock;
import org.onelock.PermanentJobFailure;
import org.onelock.StoreUnavailableException;
import org.onelock.spring.JobHandler;
import org.onelock.spring.ListedConfigurations;
import org.onelock.spring.RunOnce;
import org.onelock.spring.WithLock;
import org.onelock.testing.Servers;
import org.springframework.boot.LazyInitializationBeanFactoryPostProcessor;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;
import static org.onelock.testing.Wait.eventually;

class MetersTest {
    static class Accounts {
        @WithLock("user:#{#id}")
        public void update(long id, Runnable work) {
            work.run();
        }

        @RunOnce("register:#{#id}")
        public String register(long id) {
            return "account " + id;
        }
    }

    static class Mailer {
        @JobHandler("mail")
        public void send(String address) {
            if (address.isEmpty()) {
                throw new PermanentJobFailure("no address");
            }
        }
    }

    private static ApplicationContextRunner application(String url) {
        return new ApplicationContextRunner().withPropertyValues("onelock.url=" + url).withConfiguration(
                ListedConfigurations.matching(
                        "Aop|Onelock|OnelockMetrics|Metrics|CompositeMeterRegistry|SimpleMetricsExport"));
    }

    private static long count(MeterRegistry registry, String name, String... tags) {
        return registry.find(name).tags(tags).timers().stream().mapToLong(Timer::count).sum();
    }

    private static double value(MeterRegistry registry, String name, String... tags) {
        Gauge gauge = registry.find(name).tags(tags).gauge();
        return gauge == null ? -1 : gauge.value();
    }

    @Test
    void countsLocksOfTheCoreApiEvenWithLazyInitialization() {
        application(Servers.privateUrl("redis")).withInitializer(
                context -> context.addBeanFactoryPostProcessor(new LazyInitializationBeanFactoryPostProcessor())
        ).run(context -> {
            Onelock store = context.getBean(Onelock.class);
            MeterRegistry registry = context.getBean(MeterRegistry.class);
            Hold hold = store.lock("order:1").acquire();
            assertThat(store.lock("order:1").waitFor(Duration.ofMillis(50)).tryAcquire()).isEmpty();
            store.breakLock("order:1");
            assertThatThrownBy(hold::close).isInstanceOf(LockLostException.class);

            eventually(() -> registry.get("onelock.lock.hold").timer().totalTime(TimeUnit.MILLISECONDS) >= 49);
            assertThat(count(registry, "onelock.lock.hold")).isOne();
            assertThat(count(registry, "onelock.lock.wait", "outcome", "ok")).isOne();
            assertThat(registry.get("onelock.lock.wait").tag("outcome", "busy").timer()
                    .totalTime(TimeUnit.MILLISECONDS)).isBetween(49.0, 30_000.0);
            assertThat(registry.get("onelock.lock.losses").counter().count()).isOne();
        });
    }

    @Test
    void countsAnnotatedLocksOnceUnderEachNameAndNeverByKey() {
        application(Servers.privateUrl("redis")).withBean(Accounts.class).run(context -> {
            Accounts accounts = context.getBean(Accounts.class);
            Onelock store = context.getBean(Onelock.class);
            MeterRegistry registry = context.getBean(MeterRegistry.class);
            accounts.update(4711, () -> { });
            assertThatThrownBy(() -> accounts.update(4712, () -> store.breakLock("user:4712")))
                    .isInstanceOf(LockLostException.class);

            eventually(() -> count(registry, "onelock.lock.hold") >= 2);
            assertThat(count(registry, "onelock.lock.wait")).isEqualTo(2);
            assertThat(count(registry, "onelock.withlock.wait", "template", "user:#{#id}", "outcome", "ok"))
                    .isEqualTo(2);
            assertThat(count(registry, "onelock.withlock.hold", "lost", "false")).isOne();
            assertThat(count(registry, "onelock.withlock.hold", "lost", "true")).isOne();

            accounts.register(4711);
            accounts.register(4711);
            assertThat(count(registry, "onelock.runonce", "template", "register:#{#id}", "ran", "true")).isOne();
            assertThat(count(registry, "onelock.runonce", "outcome", "ok", "ran", "false")).isOne();
            assertThat(registry.getMeters()).noneMatch(meter -> meter.getId().toString().contains("471"));
        });
    }

    @Test
    void countsAnOutageAndItsEnd() throws IOException {
        try (TcpProxy proxy = new TcpProxy(Servers.privateUrl("redis"))) {
            application(proxy.url() + "ttl=1s").run(context -> {
                Onelock store = context.getBean(Onelock.class);
                MeterRegistry registry = context.getBean(MeterRegistry.class);
                store.lock("renewed").acquire();
                proxy.setConnected(false);
                assertThatThrownBy(() -> store.lock("order:1").tryAcquire())
                        .isInstanceOf(StoreUnavailableException.class);
                eventually(() -> value(registry, "onelock.outage.active") == 1);
                eventually(() -> count(registry, "onelock.lock.wait", "outcome", "unavailable") == 1);
                eventually(() -> registry.get("onelock.lock.renewal.failures").counter().count() == 1);
                eventually(() -> registry.get("onelock.lock.losses").counter().count() == 1);

                proxy.setConnected(true);
                store.lock("order:1").acquire().close();
                eventually(() -> value(registry, "onelock.outage.active") == 0);
                assertThat(registry.get("onelock.outages").counter().count()).isOne();
            });
        }
    }

    @Test
    void countsJobsByType(@TempDir Path directory) {
        application("file://" + directory).withBean(Mailer.class)
                .withPropertyValues("onelock.metrics.jobs-interval=100ms", "onelock.jobs.poll-interval=20ms")
                .run(context -> {
                    Jobs jobs = context.getBean(Jobs.class);
                    MeterRegistry registry = context.getBean(MeterRegistry.class);
                    jobs.add(NewJob.of("mail", "a@example.org"));
                    jobs.add(NewJob.of("mail", ""));
                    jobs.add(NewJob.of("unhandled", ""));

                    eventually(() -> count(registry, "onelock.job.attempts", "type", "mail", "outcome", "failed") == 1);
                    eventually(() -> value(registry, "onelock.job.last.success.timestamp", "type", "mail") > 0);
                    assertThat(value(registry, "onelock.job.last.success.timestamp", "type", "mail"))
                            .isCloseTo(System.currentTimeMillis() / 1000.0, within(60.0));
                    assertThat(count(registry, "onelock.job.attempts", "type", "mail", "outcome", "done")).isOne();

                    eventually(() -> value(registry, "onelock.jobs", "type", "mail", "state", "failed") == 1);
                    eventually(() -> value(registry, "onelock.jobs.oldest.wait", "type", "unhandled") > 0.1);
                    assertThat(value(registry, "onelock.jobs.oldest.wait", "type", "unhandled")).isLessThan(90);
                    assertThat(value(registry, "onelock.jobs", "type", "unhandled", "state", "due")).isOne();
                    jobs.pause("mail");
                    eventually(() -> value(registry, "onelock.jobs.paused", "type", "mail") == 1);
                });
    }

    @Test
    void addsNothingWithoutARegistry() {
        new ApplicationContextRunner().withPropertyValues("onelock.url=memory://")
                .withConfiguration(ListedConfigurations.matching("Onelock|OnelockMetrics"))
                .run(context -> assertThat(context).hasNotFailed().doesNotHaveBean(StoreMeters.class));
    }

    @Test
    void refusesAnIntervalWithNoUnit() {
        application("memory://").withPropertyValues("onelock.metrics.jobs-interval=30").run(context ->
                assertThat(context).getFailure()
                        .hasRootCauseMessage("onelock.metrics.jobs-interval must be 0, or at least 100ms, not 30ms"));
    }
}
