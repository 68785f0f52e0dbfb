package org.onelock;

import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.onelock.internal.Arguments;
import org.onelock.internal.Engine;
import org.onelock.internal.OnceSpec;
import org.onelock.internal.Pending;

/**
 * Describes work that runs once for a key. One call runs it, and its duplicates wait and get its result. If the work
 * throws, nothing is kept, and the next call runs it. The request is immutable, so each setting returns a new one.
 */
public final class OnceRequest<T extends @Nullable Object> {
    private final Engine engine;
    private final OnceSpec spec;
    private final Codec<T> codec;
    private final @Nullable Supplier<Optional<T>> probe;

    OnceRequest(Engine engine, OnceSpec spec, Codec<T> codec, @Nullable Supplier<Optional<T>> probe) {
        this.engine = engine;
        this.spec = spec;
        this.codec = codec;
        this.probe = probe;
    }

    private OnceRequest<T> with(Consumer<OnceSpec> change) {
        OnceSpec changed = spec.copy();
        change.accept(changed);
        changed.check();
        return new OnceRequest<>(engine, changed, codec, probe);
    }

    /** The longest wait for another call that is running the work: 30 s by default. Zero does not wait. */
    public OnceRequest<T> waitFor(Duration wait) {
        return with(s -> s.waitMs = Arguments.waitMs(wait));
    }

    /** Waits with no limit. */
    public OnceRequest<T> waitForever() {
        return with(s -> s.waitMs = Arguments.FOREVER);
    }

    /** How long the result is kept: 1 hour by default. */
    public OnceRequest<T> keep(Duration keep) {
        return with(s -> s.keepMs = Arguments.positiveMs(keep, "keep"));
    }

    /** The work's lock is lost this long after the grant. */
    public OnceRequest<T> maxHold(Duration limit) {
        return with(s -> s.maxHoldMs = Arguments.positiveMs(limit, "maxHold"));
    }

    /** Up to 128 bytes that are shown to whoever asks who holds the key. */
    public OnceRequest<T> label(String label) {
        return with(s -> s.label = Arguments.label(label));
    }

    /**
     * Text of any length that identifies the request. A call with the same key and another fingerprint throws
     * {@link MismatchException}.
     */
    public OnceRequest<T> fingerprint(String fingerprint) {
        return with(s -> s.fingerprint = Arguments.fingerprint(fingerprint));
    }

    /**
     * If the process dies or loses its lock during the work, no other call runs it: they throw
     * {@link OutcomeUnknownException}. The same follows if the work throws that, or is interrupted.
     */
    public OnceRequest<T> atMostOnce() {
        return with(s -> s.atMostOnce = true);
    }

    /**
     * Looks for the finished work in your own database: before the work runs, every 20 ms during the wait, and before
     * the call gives up. What it finds is the result.
     */
    public OnceRequest<T> probe(Supplier<Optional<T>> probe) {
        return probe(probe, Duration.ofMillis(20));
    }

    /** As {@link #probe(Supplier)}, with another interval during the wait. */
    public OnceRequest<T> probe(Supplier<Optional<T>> probe, Duration interval) {
        OnceSpec changed = with(s -> s.probeIntervalMs = Arguments.positiveMs(interval, "the interval")).spec;
        return new OnceRequest<>(engine, changed, codec, Objects.requireNonNull(probe, "the probe is null"));
    }

    /**
     * For periodic work that many hosts start at this interval. {@link #run} skips it if a run is in progress, or
     * began less than 90% of the interval ago. It never waits and keeps no result.
     */
    public OnceRequest<T> every(Duration interval) {
        return with(s -> s.everyMs = Arguments.positiveMs(interval, "every"));
    }

    /**
     * Returns the result of the work, whichever call ran it.
     *
     * @throws LockBusyException if another call is still running it after the wait
     * @throws ResultNotKeptException if another call did it, but this one cannot have the result
     * @throws OnelockException with {@link OnelockException#workRan}, if the work ran here but was not recorded
     */
    public <X extends Throwable> T call(Work<T, X> work) throws X {
        return execute(work).value();
    }

    /** As {@link #call}, and also tells whether this call ran the work. */
    public <X extends Throwable> Outcome<T> execute(Work<T, X> work) throws X {
        Objects.requireNonNull(work, "the work is null");
        refuseEvery();
        return new OnceRun<>(engine, spec, codec, probe).run(work);
    }

    /** For a request with no result, from {@link Onelock#once(String)}. True if this call ran the work. */
    public <X extends Throwable> boolean run(Action<X> action) throws X {
        Objects.requireNonNull(action, "the work is null");
        Supplier<Optional<T>> finder = probe;
        Supplier<Optional<Boolean>> found = finder == null ? null : () -> finder.get().map(any -> true);
        AtomicBoolean started = new AtomicBoolean();
        try {
            return new OnceRun<>(engine, spec, Codec.of(any -> new byte[0], bytes -> true), found).run(grant -> {
                started.set(true);
                action.run(grant);
                return true;
            }).ran();
        } catch (LockBusyException busy) {
            if (spec.everyMs == 0 || started.get()) {
                throw busy;
            }
            return false;
        }
    }

    /**
     * As {@link #call}, without blocking. The work is done when its stage completes. Cancelling the future ends the
     * wait, but work that has started is still recorded.
     */
    public CompletableFuture<T> callAsync(Function<Grant, ? extends CompletionStage<T>> work) {
        Pending<Outcome<T>> pending = start(work);
        return new Pending<>(pending.result().thenApply(Outcome::value), pending.cancel()).toFuture(unwanted -> { });
    }

    /** As {@link #execute}, without blocking. */
    public CompletableFuture<Outcome<T>> executeAsync(Function<Grant, ? extends CompletionStage<T>> work) {
        return start(work).toFuture(unwanted -> { });
    }

    private Pending<Outcome<T>> start(Function<Grant, ? extends CompletionStage<T>> work) {
        Objects.requireNonNull(work, "the work is null");
        refuseEvery();
        return new OnceRun<>(engine, spec, codec, probe).start(work);
    }

    private void refuseEvery() {
        if (spec.everyMs != 0) {
            throw new IllegalArgumentException("work with every(...) has no result: start it with run(...)");
        }
    }
}
