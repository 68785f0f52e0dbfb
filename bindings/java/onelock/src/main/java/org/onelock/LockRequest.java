package org.onelock;

import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.locks.Lock;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.onelock.internal.Arguments;
import org.onelock.internal.Engine;
import org.onelock.internal.Errors;
import org.onelock.internal.LockSpec;
import org.onelock.internal.Owners;
import org.onelock.internal.Pending;
import org.onelock.internal.Stages;
import org.onelock.internal.Threads;

/**
 * Describes a lock. It is immutable, so each setting returns a new request, and one request can serve many threads.
 * By default the lock is exclusive and not reentrant, and the wait is 30 s.
 */
public final class LockRequest {
    private final Engine engine;
    private final KeyLock.ThreadHolds threadHolds;
    private final LockSpec spec;

    LockRequest(Engine engine, KeyLock.ThreadHolds threadHolds, LockSpec spec) {
        this.engine = engine;
        this.threadHolds = threadHolds;
        this.spec = spec;
    }

    private LockRequest with(Consumer<LockSpec> change) {
        LockSpec changed = spec.copy();
        change.accept(changed);
        changed.check();
        return new LockRequest(engine, threadHolds, changed);
    }

    /** The longest wait for the keys. Zero tries once. */
    public LockRequest waitFor(Duration wait) {
        return with(s -> s.setWait(Arguments.waitMs(wait)));
    }

    /** Waits with no limit. */
    public LockRequest waitForever() {
        return with(s -> s.setWait(Arguments.FOREVER));
    }

    /** The hold is lost this long after the grant, even if its holder is alive. */
    public LockRequest maxHold(Duration limit) {
        return with(s -> s.maxHoldMs = Arguments.positiveMs(limit, "maxHold"));
    }

    /**
     * After an earlier release, the keys stay held until this long after the grant. On a store without
     * {@link Feature#TICKETS}, closing the handle frees them.
     */
    public LockRequest minHold(Duration minimum) {
        return with(s -> s.minHoldMs = Arguments.ms(minimum, "minHold"));
    }

    /** Up to 128 bytes that are shown to whoever asks who holds the key. */
    public LockRequest label(String label) {
        return with(s -> s.label = Arguments.label(label));
    }

    /** A read lock, which any number can hold together. */
    public LockRequest shared() {
        return with(s -> s.shared = true);
    }

    /** A semaphore, which 1 to 10,000 can hold together. All of its holders must give the same number. */
    public LockRequest permits(int permits) {
        return with(s -> s.permits = Arguments.permits(permits));
    }

    /**
     * If the owner already holds a key, succeed at once with the same token. If that hold is lost and not yet closed,
     * throw {@link LockLostException}. The owner is the calling thread, virtual or not, unless it is named. So
     * if a pool's thread passes a hold to another thread, name its {@link #owner}: otherwise the pool's next task on
     * the first thread could enter it.
     */
    public LockRequest reentrant() {
        return with(s -> s.reentrant = true);
    }

    /** Names the owner, for work that moves between threads: 1 to 127 bytes, with a meaning only in this handle. */
    public LockRequest owner(String name) {
        return with(s -> s.owner = Owners.named(name));
    }

    /** Runs at most once, on another thread, as soon as the hold is lost. */
    public LockRequest onLost(Consumer<LockLostException> listener) {
        return with(s -> s.onLost = Objects.requireNonNull(listener, "the listener is null"));
    }

    /**
     * Waits for the keys.
     *
     * @throws LockBusyException if someone else held one for the whole wait
     * @throws CancelledException if the store is closed, or the thread is interrupted; it then stays interrupted
     */
    public Hold acquire() {
        if (Thread.currentThread().isInterrupted()) {
            throw Errors.interrupted();
        }
        return engine.acquire(spec, spec.owner != null ? spec.owner : Owners.ofThisThread());
    }

    /** As {@link #acquire}, but empty if the lock is busy. It waits only if a wait was set. */
    public Optional<Hold> tryAcquire() {
        try {
            return Optional.of((spec.hasWait ? this : waitFor(Duration.ZERO)).acquire());
        } catch (LockBusyException busy) {
            return Optional.empty();
        }
    }

    /**
     * As {@link #acquire}, without blocking. Cancelling the future, or completing it in any other way, ends the wait
     * and leaves nothing held. A reentrant request needs an {@link #owner}.
     */
    public CompletableFuture<Hold> acquireAsync() {
        return startAcquire().toFuture(Hold::closeAsync);
    }

    private Pending<Hold> startAcquire() {
        if (spec.reentrant && spec.owner == null) {
            throw new IllegalArgumentException(
                    "an asynchronous lock belongs to no thread: name its owner(...), or leave out reentrant()");
        }
        return engine.startAcquire(spec, spec.owner != null ? spec.owner : Owners.unique());
    }

    /**
     * Acquires, runs the work and releases.
     *
     * @throws LockLostException after the work, if the hold ended early
     */
    public <T extends @Nullable Object, X extends Throwable> T call(Work<T, X> work) throws X {
        Objects.requireNonNull(work, "the work is null");
        try (Hold hold = acquire()) {
            return Errors.refuseUnfinished(work.call(hold));
        }
    }

    /** As {@link #call}, for work with no result. */
    public <X extends Throwable> void run(Action<X> action) throws X {
        Objects.requireNonNull(action, "the work is null");
        try (Hold hold = acquire()) {
            action.run(hold);
        }
    }

    /**
     * Acquires without blocking, starts the work, and releases when its stage completes. Cancelling the future ends
     * the wait, but work that has started keeps its lock.
     */
    public <T extends @Nullable Object> CompletableFuture<T> callAsync(
            Function<Grant, ? extends CompletionStage<T>> work) {
        Objects.requireNonNull(work, "the work is null");
        Pending<Hold> pending = startAcquire();
        CompletableFuture<T> result = pending.result().thenComposeAsync(
                hold -> closeAfter(hold, Stages.start(() -> work.apply(hold))), Threads.CALLBACKS);
        return new Pending<>(result, pending.cancel()).toFuture(unwanted -> { });
    }

    private static <T extends @Nullable Object> CompletableFuture<T> closeAfter(Hold hold, CompletableFuture<T> work) {
        return work.handle((value, failure) -> hold.closeAsync().handle((nothing, loss) -> {
            if (failure != null && loss != null) {
                Stages.cause(failure).addSuppressed(Stages.cause(loss));
            }
            if (failure != null || loss != null) {
                throw new CompletionException(Stages.cause(failure != null ? failure : loss));
            }
            return value;
        })).thenCompose(Function.identity());
    }

    /**
     * This lock as a reentrant {@link Lock}, whose owner is the thread. Its methods say how long to wait, so this
     * request's wait and owner do not apply. {@code unlock} throws {@link LockLostException} for a hold that was lost,
     * and {@link IllegalMonitorStateException} on a thread that has none. A reader that asks for the write lock gets
     * {@link LockBusyException}, because it would wait for itself. It has no conditions.
     */
    public Lock asLock() {
        return new KeyLock(with(s -> {
            s.owner = null;
            s.reentrant = true;
        }), new KeyLock.Identity(spec.keys, spec.shared, spec.permits), threadHolds);
    }
}
