package org.onelock.spring;

import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.onelock.Action;
import org.onelock.Work;

/** Run-once for a lambda, from {@link Locks#runOnce(String)}. It is immutable: each setting returns a new request. */
public final class RunOnceRequest<T extends @Nullable Object> {
    private final Services services;
    private final String key;
    private final @Nullable String fingerprint;
    private final OnceOptions options;

    RunOnceRequest(Services services, String key, @Nullable String fingerprint, OnceOptions options) {
        this.services = services;
        this.key = key;
        this.fingerprint = fingerprint;
        this.options = options;
        options.apply(services.store().once(key));
    }

    private RunOnceRequest<T> with(Consumer<OnceOptions> change) {
        OnceOptions changed = options.copy();
        change.accept(changed);
        return new RunOnceRequest<>(services, key, fingerprint, changed);
    }

    /** What observers and metrics get as the template: "lambda" by default. It must not vary with the key. */
    public RunOnceRequest<T> name(String name) {
        return with(o -> o.template = Objects.requireNonNull(name, "the name is null"));
    }

    /** The longest wait for another call that is running the work: 30 s by default. Zero does not wait. */
    public RunOnceRequest<T> waitFor(Duration wait) {
        return with(o -> o.wait = Objects.requireNonNull(wait, "the wait is null"));
    }

    /** See {@link RunOnce#keep}. */
    public RunOnceRequest<T> keep(Duration keep) {
        return with(o -> o.keep = Objects.requireNonNull(keep, "keep is null"));
    }

    /** See {@link RunOnce#maxHold}. */
    public RunOnceRequest<T> maxHold(Duration limit) {
        return with(o -> o.maxHold = Objects.requireNonNull(limit, "maxHold is null"));
    }

    /** See {@link RunOnce#label}. */
    public RunOnceRequest<T> label(String label) {
        return with(o -> o.label = Objects.requireNonNull(label, "the label is null"));
    }

    /** As {@link RunOnce#fingerprint}, but plain text. */
    public RunOnceRequest<T> fingerprint(String text) {
        return new RunOnceRequest<>(services, key, Objects.requireNonNull(text, "the fingerprint is null"), options);
    }

    /** See {@link RunOnce#atMostOnce}. */
    public RunOnceRequest<T> atMostOnce() {
        return with(o -> o.atMostOnce = true);
    }

    /** The work's result, whichever call ran it. If a transaction is in progress, it is recorded after the commit. */
    public <X extends Throwable> T call(Work<T, X> work) throws X {
        return Call.ofLambda(work, work, false).runAs(this::once);
    }

    /** As {@link #call}, for a request with no result. */
    public <X extends Throwable> void run(Action<X> action) throws X {
        if (!options.result.isVoid()) {
            throw new IllegalArgumentException("this request has a result: start it with call(...)");
        }
        Call.ofAction(action).<@Nullable Void, X>runAs(this::once);
    }

    /** As {@link #call}, for work that is done when its stage completes. The calling thread does the waiting. */
    public <X extends Throwable> CompletableFuture<T> callStage(Work<? extends CompletionStage<T>, X> work) throws X {
        return Call.ofLambda(work, work, true).runAs(this::once);
    }

    private @Nullable Object once(Call call) throws Throwable {
        return OnceSection.run(services, key, fingerprint, options, call);
    }
}
