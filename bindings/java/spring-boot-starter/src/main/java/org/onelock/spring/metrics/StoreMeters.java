package org.onelock.spring.metrics;

import io.micrometer.core.instrument.Counter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Meter.MeterProvider;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import java.util.function.Consumer;
import org.onelock.Event;
import org.onelock.Onelock;
import org.onelock.Status;

/** Meters for every lock on a handle, whichever API took it, and for the store's outages. */
final class StoreMeters implements AutoCloseable {
    private final Onelock store;
    private final Consumer<Event> listener = this::record;
    private final MeterProvider<Timer> waits;
    private final Timer grantedWaits;
    private final Timer holds;
    private final Counter losses;
    private final Counter renewalFailures;
    private final Counter outages;
    private volatile boolean inOutage;

    StoreMeters(Onelock store, MeterRegistry registry) {
        this.store = store;
        waits = Timer.builder("onelock.lock.wait").description("Waits for a lock").withRegistry(registry);
        grantedWaits = waits.withTag("outcome", TagValues.of(Status.OK));
        holds = Timer.builder("onelock.lock.hold").description("From a lock's grant to its release").register(registry);
        losses = Counter.builder("onelock.lock.losses").description("Holds that ended before their release")
                .register(registry);
        renewalFailures = Counter.builder("onelock.lock.renewal.failures")
                .description("Times that a key's renewals began to fail").register(registry);
        outages = Counter.builder("onelock.outages").description("Times that the store stopped answering")
                .register(registry);
        Gauge.builder("onelock.outage.active", this, meters -> meters.inOutage ? 1 : 0)
                .description("1 from the start of an outage until the store answers a request").register(registry);
        store.addListener(listener);
    }

    private void record(Event event) {
        switch (event.kind()) {
            case GRANTED -> grantedWaits.record(event.waited());
            case BUSY, FAILED -> waits.withTag("outcome", TagValues.of(event.status())).record(event.waited());
            case RELEASED -> holds.record(event.held());
            case LOST -> losses.increment();
            case RENEWAL_FAILED -> renewalFailures.increment();
            case OUTAGE -> {
                outages.increment();
                inOutage = true;
            }
            case RECOVERED -> inOutage = false;
            default -> { }
        }
    }

    @Override
    public void close() {
        store.removeListener(listener);
    }
}
