package org.onelock.spring;

import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.onelock.Action;
import org.onelock.Work;

/** A lock for a lambda, from {@link Locks#withLock(String...)}. It is immutable: each setting returns a new request. */
public final class WithLockRequest {
    private final Services services;
    private final List<String> keys;
    private final LockOptions options;

    WithLockRequest(Services services, List<String> keys, LockOptions options) {
        this.services = services;
        this.keys = keys;
        this.options = options;
    }

    private WithLockRequest with(Consumer<LockOptions> change) {
        LockOptions changed = options.copy();
        change.accept(changed);
        changed.check(services.store());
        return new WithLockRequest(services, keys, changed);
    }

    /** What observers and metrics get as the template: "lambda" by default. It must not vary with the key. */
    public WithLockRequest name(String name) {
        return with(o -> o.template = Objects.requireNonNull(name, "the name is null"));
    }

    /** The longest wait: 30 s by default. Zero tries once. */
    public WithLockRequest waitFor(Duration wait) {
        return with(o -> o.wait = Objects.requireNonNull(wait, "the wait is null"));
    }

    /** See {@link WithLock#maxHold}. */
    public WithLockRequest maxHold(Duration limit) {
        return with(o -> o.maxHold = Objects.requireNonNull(limit, "maxHold is null"));
    }

    /** See {@link WithLock#minHold}. */
    public WithLockRequest minHold(Duration minimum) {
        return with(o -> o.minHold = Objects.requireNonNull(minimum, "minHold is null"));
    }

    /** See {@link WithLock#label}. */
    public WithLockRequest label(String label) {
        return with(o -> o.label = Objects.requireNonNull(label, "the label is null"));
    }

    /** See {@link WithLock#shared}. */
    public WithLockRequest shared() {
        return with(o -> o.shared = true);
    }

    /** A semaphore that this many can hold together. */
    public WithLockRequest permits(int permits) {
        return with(o -> o.permits = permits);
    }

    /** Runs the work under the lock. If a transaction is in progress, the lock is held until that completes. */
    public <T extends @Nullable Object, X extends Throwable> T call(Work<T, X> work) throws X {
        return Call.ofLambda(work, work, false).runAs(this::lock);
    }

    /** As {@link #call}, for work with no result. */
    public <X extends Throwable> void run(Action<X> action) throws X {
        Call.ofAction(action).<@Nullable Void, X>runAs(this::lock);
    }

    /** As {@link #call}, and holds the lock until the work's stage completes. The calling thread waits for the lock. */
    public <T extends @Nullable Object, X extends Throwable> CompletableFuture<T> callStage(
            Work<? extends CompletionStage<T>, X> work) throws X {
        return Call.ofLambda(work, work, true).runAs(this::lock);
    }

    private @Nullable Object lock(Call call) throws Throwable {
        return LockSection.run(services, keys, options, call);
    }
}
