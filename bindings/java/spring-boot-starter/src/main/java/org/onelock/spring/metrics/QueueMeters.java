package org.onelock.spring.metrics;

import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.TimeGauge;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.onelock.DispatchEvent;
import org.onelock.JobCounts;
import org.onelock.spring.OnelockObserver;
import org.springframework.scheduling.concurrent.CustomizableThreadFactory;

/**
 * Gauges for the job table, with the names that {@code onelock metrics} uses. A thread reads the table at intervals,
 * so a scrape never waits for the store. It starts with the dispatcher, because counting creates a missing table.
 */
final class QueueMeters implements OnelockObserver, AutoCloseable {
    private static final Log LOG = LogFactory.getLog(QueueMeters.class);
    private static final Map<String, ToLongFunction<JobCounts>> STATES = Map.of(
            "due", JobCounts::due, "delayed", JobCounts::delayed, "running", JobCounts::running,
            "done", JobCounts::done, "failed", JobCounts::failed, "cancelled", JobCounts::cancelled);

    private final Supplier<List<JobCounts>> table;
    private final MeterRegistry registry;
    private final Duration interval;
    private final ScheduledExecutorService reader;
    private final Set<String> registeredTypes = new HashSet<>();
    private boolean started;
    /** Null after a read has failed. */
    private volatile @Nullable Map<String, JobCounts> latest = Map.of();

    QueueMeters(Supplier<List<JobCounts>> table, MeterRegistry registry, Duration interval) {
        this.table = table;
        this.registry = registry;
        this.interval = interval;
        CustomizableThreadFactory threads = new CustomizableThreadFactory("onelock-metrics-");
        threads.setDaemon(true);
        reader = Executors.newSingleThreadScheduledExecutor(threads);
    }

    @Override
    public void jobEvent(DispatchEvent event) {
        if (event.kind() == DispatchEvent.Kind.STARTED && !interval.isZero()) {
            start();
        }
    }

    private synchronized void start() {
        if (!started && !reader.isShutdown()) {
            started = true;
            reader.scheduleWithFixedDelay(this::read, 0, TimeUnit.NANOSECONDS.convert(interval), TimeUnit.NANOSECONDS);
        }
    }

    private void read() {
        try {
            Map<String, JobCounts> counts =
                    table.get().stream().collect(Collectors.toMap(JobCounts::type, ofType -> ofType));
            latest = counts;
            counts.keySet().stream().filter(registeredTypes::add).forEach(this::register);
        } catch (RuntimeException failure) {
            if (latest != null && !reader.isShutdown()) {
                LOG.warn("The job gauges have no value until the job table can be read: " + failure);
            }
            latest = null;
        }
    }

    private void register(String type) {
        STATES.forEach((state, count) -> Gauge.builder("onelock.jobs", () -> value(type, count))
                .description("Jobs in the table").tags("type", type, "state", state).register(registry));
        Gauge.builder("onelock.jobs.paused", () -> value(type, counts -> counts.paused() ? 1 : 0))
                .description("1 if the type is paused").tag("type", type).register(registry);
        TimeGauge.builder("onelock.jobs.oldest.wait", () -> value(type, counts -> counts.oldestWait().toMillis()),
                TimeUnit.MILLISECONDS)
                .description("How long the oldest due job has been due").tag("type", type).register(registry);
    }

    private double value(String type, ToLongFunction<JobCounts> field) {
        Map<String, JobCounts> all = latest;
        if (all == null) {
            return Double.NaN;
        }
        JobCounts counts = all.get(type);
        return counts == null ? 0 : field.applyAsLong(counts);
    }

    @Override
    public synchronized void close() {
        reader.shutdownNow();
    }
}
