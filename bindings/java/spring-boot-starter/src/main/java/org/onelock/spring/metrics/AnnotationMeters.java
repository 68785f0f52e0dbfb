package org.onelock.spring.metrics;

import io.micrometer.core.instrument.Meter.MeterProvider;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import java.time.Duration;
import org.onelock.Status;
import org.onelock.spring.OnelockObserver;

/** Meters for each key template. They have their own names, because {@link StoreMeters} counts the same locks. */
final class AnnotationMeters implements OnelockObserver {
    private final MeterProvider<Timer> waits;
    private final MeterProvider<Timer> holds;
    private final MeterProvider<Timer> onceCalls;

    AnnotationMeters(MeterRegistry registry) {
        waits = Timer.builder("onelock.withlock.wait").description("Waits of @WithLock methods").withRegistry(registry);
        holds = Timer.builder("onelock.withlock.hold").description("Holds of @WithLock methods").withRegistry(registry);
        onceCalls = Timer.builder("onelock.runonce").description("Calls of @RunOnce methods").withRegistry(registry);
    }

    @Override
    public void lockWaited(String template, Duration wait, Status outcome) {
        waits.withTags("template", template, "outcome", TagValues.of(outcome)).record(wait);
    }

    @Override
    public void lockReleased(String template, Duration held, boolean lost) {
        holds.withTags("template", template, "lost", String.valueOf(lost)).record(held);
    }

    @Override
    public void onceEnded(String template, Duration time, Status outcome, boolean ran) {
        onceCalls.withTags("template", template, "outcome", TagValues.of(outcome), "ran", String.valueOf(ran))
                .record(time);
    }
}
