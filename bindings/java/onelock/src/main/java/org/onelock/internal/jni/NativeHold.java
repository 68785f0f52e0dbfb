package org.onelock.internal.jni;

import java.lang.ref.Reference;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.onelock.CancelledException;
import org.onelock.Hold;
import org.onelock.LockLostException;
import org.onelock.OnelockException;
import org.onelock.Status;
import org.onelock.internal.Arguments;
import org.onelock.internal.Errors;
import org.onelock.internal.LockSpec;
import org.onelock.internal.Pending;
import org.onelock.internal.Stages;
import org.onelock.internal.Threads;

/** A lock of the C library that Java owns. */
final class NativeHold extends NativeGrant implements Hold {
    private final NativeEngine engine;
    private final @Nullable Completion lossNotice;

    private NativeHold(NativeEngine engine, long lock, LockSpec spec, @Nullable Completion lossNotice) {
        super(lock, spec.keys.size());
        this.engine = engine;
        this.lossNotice = lossNotice;
    }

    /** Blocks in C, which saves two thread switches. It notices an interrupt within 50 ms. */
    static Hold acquire(NativeEngine engine, LockSpec spec, byte[] owner) {
        Completion lossNotice = newLossNotice(spec);
        try {
            return new NativeHold(engine, callAcquire(engine, spec, owner, lossNotice, 0, 0), spec, lossNotice);
        } catch (RuntimeException failure) {
            free(lossNotice);
            throw failure instanceof CancelledException && Upcalls.isInterrupted() ? Errors.interrupted() : failure;
        }
    }

    static Pending<Hold> startAcquire(NativeEngine engine, LockSpec spec, byte[] owner) {
        CompletableFuture<Hold> result = new CompletableFuture<>();
        Canceller canceller = new Canceller();
        Completion lossNotice = newLossNotice(spec);
        Completion done = Completions.create(posted -> Stages.complete(result, () -> {
            try {
                return new NativeHold(engine, posted.result(), spec, lossNotice);
            } catch (RuntimeException failure) {
                free(lossNotice);
                throw failure;
            } finally {
                posted.free();
                canceller.free();
            }
        }));
        try {
            callAcquire(engine, spec, owner, lossNotice, canceller.pointer(), done.pointer());
        } catch (RuntimeException failure) {
            free(lossNotice);
            done.free();
            canceller.free();
            result.completeExceptionally(failure);
        }
        return new Pending<>(result, canceller::cancel);
    }

    private static long callAcquire(NativeEngine engine, LockSpec spec, byte[] owner, @Nullable Completion lossNotice,
            long canceller, long done) {
        try {
            return acquire(engine.pointer(), spec.joinedKeys, ValueReader.encode(spec.label), owner, spec.waitMs,
                    spec.maxHoldMs, spec.minHoldMs, spec.reentrant, spec.shared, spec.permits,
                    lossNotice == null ? 0 : lossNotice.pointer(), canceller, done);
        } finally {
            Reference.reachabilityFence(engine);
        }
    }

    private static @Nullable Completion newLossNotice(LockSpec spec) {
        Consumer<LockLostException> listener = spec.onLost;
        return listener == null ? null : Completions.create(posted -> {
            try {
                posted.result();
            } catch (LockLostException loss) {
                Threads.CALLBACKS.execute(() -> Errors.tell(listener, loss));
            }
        });
    }

    private static void free(@Nullable Completion completion) {
        if (completion != null) {
            completion.free();
        }
    }

    @Override
    public void close() {
        if (Threads.onVirtualThread()) {
            Stages.join(startRelease());
        } else {
            releaseHere(takePointer());
        }
    }

    private void releaseHere(long lock) {
        if (lock != 0) {
            throwOnlyLoss(() -> release(lock));
        }
    }

    /** After any other failure the lease was still valid, and the library retries the release. */
    private void throwOnlyLoss(Runnable result) {
        try {
            result.run();
        } catch (OnelockException failure) {
            if (failure.status() == Status.LOST) {
                throw failure;
            }
        } finally {
            free(lossNotice);
        }
    }

    @Override
    public CompletableFuture<@Nullable Void> closeAsync() {
        return new Pending<>(startRelease(), () -> { }).toFuture(nothing -> { });
    }

    private CompletableFuture<@Nullable Void> startRelease() {
        CompletableFuture<@Nullable Void> result = new CompletableFuture<>();
        Completion done = Completions.create(posted -> Stages.complete(result, () -> {
            try {
                throwOnlyLoss(posted::result);
                return null;
            } finally {
                posted.free();
            }
        }));
        long lock = takePointer();
        if (lock == 0 || !startRelease(lock, done.pointer())) {
            done.free();
            Stages.complete(result, () -> {
                releaseHere(lock);
                return null;
            });
        }
        return result;
    }

    @Override
    public String detach(Duration duration) {
        long ms = Arguments.positiveMs(duration, "the duration");
        engine.checkTickets();
        long lock = takePointer();
        if (lock == 0) {
            throw Errors.released();
        }
        try {
            return new String(Threads.blocking(() -> detach(lock, ms)), StandardCharsets.UTF_8);
        } finally {
            free(lossNotice);
        }
    }

    private static native long acquire(long store, byte[] keys, byte @Nullable [] label, byte[] owner, long waitMs,
            long maxHoldMs, long minHoldMs, boolean reentrant, boolean shared, int permits, long lost, long canceller,
            long done);

    private native void release(long lock);

    private native boolean startRelease(long lock, long done);

    private native byte[] detach(long lock, long ms);
}
