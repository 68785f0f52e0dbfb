package org.onelock.internal.jni;

import java.lang.ref.Reference;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import org.jspecify.annotations.Nullable;
import org.onelock.Grant;
import org.onelock.internal.Arguments;
import org.onelock.internal.OnceCall;
import org.onelock.internal.OnceSpec;
import org.onelock.internal.Threads;

/** An onelock_once_call. Its steps run on the library's threads, and its waits need no thread. */
final class NativeOnceCall implements OnceCall {
    private static final int STEP_WAIT = 1;
    private static final int STEP_PROBE = 2;
    private static final int STEP_WORK = 3;

    private final NativeEngine engine;
    private final Canceller canceller = new Canceller();
    private final Completion stepDone = Completions.create(posted -> afterStep());
    private final Completion wakeup = Completions.create(posted -> wake());
    private final long call;

    // Guarded by this.
    private CompletableFuture<Step> next = new CompletableFuture<>();
    private boolean waiting;
    private boolean woken;
    private @Nullable Future<?> timer;
    private @Nullable NativeGrant grant;

    NativeOnceCall(NativeEngine engine, OnceSpec spec) {
        this.engine = engine;
        try {
            call = begin(engine.pointer(), ValueReader.encode(spec.key), ValueReader.encode(spec.label),
                    ValueReader.encode(spec.fingerprint), waitOption(spec.waitMs), spec.keepMs, spec.maxHoldMs,
                    spec.atMostOnce, spec.probeIntervalMs, spec.everyMs, canceller.pointer(), wakeup.pointer());
        } catch (RuntimeException failure) {
            free();
            throw failure;
        }
    }

    /** In C, 0 is the default wait, and ONELOCK_NO_WAIT is none. */
    static long waitOption(@Nullable Long ms) {
        return ms == null ? 0 : ms == 0 ? -2 : ms;
    }

    private void free() {
        stepDone.free();
        wakeup.free();
        canceller.free();
    }

    @Override
    public CompletableFuture<Step> next() {
        endGrant();
        synchronized (this) {
            next = new CompletableFuture<>();
            startStep();
            return next;
        }
    }

    private void startStep() {
        try {
            startStep(call, stepDone.pointer());
        } catch (RuntimeException failure) {
            next.completeExceptionally(failure);
        }
    }

    private synchronized void afterStep() {
        switch (stepKind(call)) {
            case STEP_WAIT -> {
                waiting = true;
                long ms = stepWaitMs(call);
                if (woken) {
                    wake();
                } else if (ms != Arguments.FOREVER) {
                    timer = Threads.schedule(ms, this::wake);
                }
            }
            case STEP_PROBE -> next.complete(Step.PROBE);
            case STEP_WORK -> {
                grant = new NativeGrant(stepLock(call), 1);
                next.complete(Step.WORK);
            }
            default -> next.complete(Step.END);
        }
    }

    private synchronized void wake() {
        woken = !waiting;
        if (waiting) {
            waiting = false;
            if (timer != null) {
                timer.cancel(false);
            }
            startStep();
        }
    }

    @Override
    public synchronized Grant grant() {
        return Objects.requireNonNull(grant);
    }

    /** Outside the monitor, because it may wait for a renewal. */
    private void endGrant() {
        NativeGrant ended;
        synchronized (this) {
            ended = grant;
        }
        if (ended != null) {
            ended.takePointer();
        }
    }

    @Override
    public void report(Finding finding, byte @Nullable [] result) {
        report(call, finding.ordinal(), result);
    }

    @Override
    public void cancel() {
        canceller.cancel();
    }

    @Override
    public Ending end() {
        endGrant();
        try {
            ValueReader in = new ValueReader(end(call));
            MemoryOrder.afterAcquire();
            return new Ending(in.error(), in.bytes(), in.number());
        } finally {
            free();
            Reference.reachabilityFence(engine);
        }
    }

    private native long begin(long store, byte @Nullable [] key, byte @Nullable [] label,
            byte @Nullable [] fingerprint, long waitMs, long keepMs, long maxHoldMs, boolean atMostOnce,
            long probeIntervalMs, long everyMs, long canceller, long wake);

    private static native void startStep(long call, long done);

    private static native int stepKind(long call);

    private static native long stepWaitMs(long call);

    private static native long stepLock(long call);

    private static native void report(long call, int finding, byte @Nullable [] result);

    private static native byte[] end(long call);
}
