package org.onelock.internal.jni;

import java.lang.ref.Reference;
import java.util.concurrent.ThreadFactory;
import org.jspecify.annotations.Nullable;
import org.onelock.Status;
import org.onelock.internal.DispatcherSpec;
import org.onelock.internal.Threads;
import org.onelock.internal.WorkerPool;

/**
 * An onelock_dispatcher. One thread at a time owns it: that thread starts it, takes its notices and frees it. Other
 * threads may call the synchronized methods, also after the free.
 */
final class DispatcherHandle {
    /** In the order of onelock_notice_kind. */
    enum Notice {
        RUN,
        STOP,
        EVENT,
        ENDED
    }

    private static final Notice[] NOTICES = Notice.values();

    private long source;

    DispatcherHandle(NativeEngine engine, DispatcherSpec spec, boolean drain) {
        try {
            source = create(engine.pointer(), ValueReader.encode(spec.name), spec.minWorkers, spec.maxWorkers,
                    spec.idleMs, spec.prefetch, spec.refillBelow, spec.pollMs, spec.maxBackoffMs, spec.maxAttempts,
                    spec.retryMs, spec.timeLimitMs, spec.keepMs, spec.keepFailedMs, drain);
        } finally {
            Reference.reachabilityFence(engine);
        }
    }

    /** A pool of the size that the C library has chosen. */
    WorkerPool newPool(ThreadFactory factory) {
        ValueReader in = new ValueReader(poolSettings(source));
        return new WorkerPool(factory, in.integer(), in.integer(), in.number());
    }

    void pull(String type) {
        pull(source, ValueReader.encode(type));
    }

    void start() {
        start(source);
    }

    /** It allocates nothing, so no notice is lost when the heap is full. */
    Notice awaitNotice() {
        return NOTICES[awaitNotice(source) - 1];
    }

    /** The job's handle in the last notice. */
    long noticeHandle() {
        return noticeHandle(source);
    }

    /** The job, event or result in the last notice. */
    ValueReader noticeValues() {
        return new ValueReader(noticeValues(source));
    }

    /** Only before the start, or after the last notice. */
    synchronized void free() {
        free(source);
        source = 0;
    }

    /** Only for the owner, or the thread of an unfinished job: the dispatcher is not freed while they are here. */
    void shutdownStore() {
        long own = source;
        if (own != 0) {
            Threads.runBlocking(() -> shutdownStore(own));
        }
    }

    synchronized void finish(long job, Status result, byte @Nullable [] message) {
        if (source != 0) {
            finish(source, job, result.ordinal(), message);
        }
    }

    synchronized boolean shouldStop(long job) {
        return source == 0 || shouldStop(source, job);
    }

    synchronized long remainingMs(long job) {
        return source == 0 ? 0 : remainingMs(source, job);
    }

    synchronized void stop(long graceMs) {
        if (source != 0) {
            stop(source, graceMs);
        }
    }

    private static native long create(long store, byte @Nullable [] name, int minWorkers, int maxWorkers, long idleMs,
            int prefetch, int refillBelow, long pollMs, long maxBackoffMs, int maxAttempts, long retryMs,
            long timeLimitMs, long keepMs, long keepFailedMs, boolean drain);

    private static native void free(long source);

    private static native byte[] poolSettings(long source);

    private static native void pull(long source, byte @Nullable [] type);

    private static native void start(long source);

    private static native int awaitNotice(long source);

    private static native long noticeHandle(long source);

    private static native byte[] noticeValues(long source);

    private static native void finish(long source, long job, int result, byte @Nullable [] message);

    private static native boolean shouldStop(long source, long job);

    private static native long remainingMs(long source, long job);

    private static native void stop(long source, long graceMs);

    private static native void shutdownStore(long source);
}
