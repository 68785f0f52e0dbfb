package org.onelock.jobs;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.logging.Level;
import java.util.logging.Logger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.params.Parameter;
import org.onelock.Dispatcher;
import org.onelock.JobInfo;
import org.onelock.JobState;
import org.onelock.Jobs;
import org.onelock.NewJob;
import org.onelock.Onelock;
import org.onelock.testing.Servers;
import org.onelock.testing.Wait;

/** Gives each test an empty queue on each chosen store that has jobs. Jobs have the type "t". */
abstract class JobFixture {
    static final Duration HOUR = Duration.ofHours(1);
    private static final Logger LOG = Logger.getLogger("org.onelock");

    @Parameter
    String storeName;
    Jobs jobs;
    private String url;
    private final List<Onelock> opened = new ArrayList<>();

    static Stream<String> stores() {
        Stream<String> sql = Servers.chosen().stream().filter(List.of("mariadb", "mysql", "postgres")::contains);
        return Stream.concat(Stream.of("file"), sql);
    }

    @BeforeEach
    void openQueue() {
        LOG.setLevel(Level.OFF);
        url = Servers.privateUrl(storeName);
        jobs = open("timeout=10s").jobs();
    }

    @AfterEach
    void closeStores() {
        opened.forEach(Onelock::close);
        LOG.setLevel(null);
        Wait.eventually(() -> Thread.getAllStackTraces().keySet().stream()
                .noneMatch(thread -> thread.getName().matches("onelock-(worker|dispatcher)")));
    }

    /** Another handle on the same queue. */
    Onelock open(String options) {
        Onelock store = Onelock.open(url + options);
        opened.add(store);
        return store;
    }

    static Dispatcher.Builder dispatcher(Jobs jobs) {
        return jobs.dispatcher().pollInterval(Duration.ofMillis(20)).retryDelay(Duration.ofMillis(1));
    }

    Dispatcher.Builder dispatcher() {
        return dispatcher(jobs);
    }

    long add(String payload) {
        return jobs.add(NewJob.of("t", payload)).id();
    }

    void addMany(int count) {
        jobs.addAll(IntStream.range(0, count).mapToObj(index -> NewJob.of("t", "" + index)).toList());
    }

    JobInfo info(long id) {
        return jobs.show(id).info();
    }

    JobInfo awaitState(long id, JobState state) {
        Wait.eventually(() -> info(id).state() == state);
        return info(id);
    }

    static <T> T await(Future<T> future) throws InterruptedException, ExecutionException, TimeoutException {
        return future.get(30, TimeUnit.SECONDS);
    }

    static void await(CountDownLatch latch) throws InterruptedException {
        if (!latch.await(60, TimeUnit.SECONDS)) {
            throw new AssertionError("the latch did not open");
        }
    }

    static void awaitInterrupt() throws InterruptedException {
        await(new CountDownLatch(1));
    }
}
