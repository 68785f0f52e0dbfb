package org.onelock.spring.metrics;

import io.micrometer.core.instrument.Counter;
import io.micrometer.core.instrument.Meter.MeterProvider;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.TimeGauge;
import io.micrometer.core.instrument.Timer;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import org.onelock.DispatchEvent;
import org.onelock.spring.OnelockObserver;

/** Meters for the jobs that this process runs. */
final class DispatcherMeters implements OnelockObserver {
    private final MeterRegistry registry;
    private final MeterProvider<Timer> attempts;
    private final Counter storeErrors;
    private final Map<String, Long> lastSuccessMs = new ConcurrentHashMap<>();

    DispatcherMeters(MeterRegistry registry) {
        this.registry = registry;
        attempts = Timer.builder("onelock.job.attempts").description("Attempts to run a job").withRegistry(registry);
        storeErrors = Counter.builder("onelock.dispatcher.errors").description("The dispatcher's failed requests")
                .register(registry);
    }

    @Override
    public void jobEvent(DispatchEvent event) {
        String type = event.type();
        if (event.kind() == DispatchEvent.Kind.STORE_ERROR) {
            storeErrors.increment();
        } else if (type != null) {
            attempts.withTags("type", type, "outcome", TagValues.of(event.kind())).record(event.runTime());
            if (event.kind() == DispatchEvent.Kind.DONE) {
                recordSuccess(type);
            }
        }
    }

    private void recordSuccess(String type) {
        if (lastSuccessMs.put(type, registry.config().clock().wallTime()) == null) {
            TimeGauge.builder("onelock.job.last.success.timestamp", lastSuccessMs, TimeUnit.MILLISECONDS,
                    times -> times.get(type))
                    .description("Unix time at which this process last finished a job").tag("type", type)
                    .register(registry);
        }
    }
}
