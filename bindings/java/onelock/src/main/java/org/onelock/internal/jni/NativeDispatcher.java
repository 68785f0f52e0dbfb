package org.onelock.internal.jni;

import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadFactory;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.onelock.CancelledException;
import org.onelock.DispatchEvent;
import org.onelock.JobHandlerFunction;
import org.onelock.Status;
import org.onelock.internal.DispatcherSpec;
import org.onelock.internal.Errors;
import org.onelock.internal.Pending;
import org.onelock.internal.Threads;
import org.onelock.internal.WorkerPool;
import org.onelock.internal.jni.DispatcherHandle.Notice;

/** A running dispatcher. One thread takes the C library's notices, gives jobs to the pool and calls the listeners. */
public final class NativeDispatcher {
    private static final Set<NativeDispatcher> RUNNING = ConcurrentHashMap.newKeySet();

    /** The dispatcher whose handler or listener this thread runs. */
    private static final ThreadLocal<@Nullable NativeDispatcher> CURRENT = new ThreadLocal<>();

    private static final byte @Nullable [] NOT_SUBMITTED = ValueReader.encode("the JVM had no memory for the job");

    private final NativeEngine engine;
    private final boolean drain;
    private final Map<String, JobHandlerFunction> handlers;
    private final List<Consumer<DispatchEvent>> listeners;
    private final DispatcherHandle handle;
    private final WorkerPool workers;
    private final Map<Long, NativeJob> jobs = new ConcurrentHashMap<>();
    private final CompletableFuture<Boolean> hasStarted = new CompletableFuture<>();
    private final CompletableFuture<@Nullable Void> result = new CompletableFuture<>();

    /** Follows `result`, so that the application's callbacks cannot delay the threads that wait for that. */
    private final CompletableFuture<@Nullable Void> ended = new CompletableFuture<>();
    private volatile boolean storeClosed;

    private NativeDispatcher(NativeEngine engine, DispatcherSpec spec, boolean drain) {
        this.engine = engine;
        this.drain = drain;
        handlers = Map.copyOf(spec.handlers);
        listeners = List.copyOf(spec.listeners);
        ThreadFactory factory =
                Objects.requireNonNullElse(spec.threadFactory, Threads.forApplication("onelock-worker"));
        handle = new DispatcherHandle(engine, spec, drain);
        workers = handle.newPool(factory);
    }

    public static NativeDispatcher start(NativeEngine engine, DispatcherSpec spec) {
        return start(engine, spec, false);
    }

    private static NativeDispatcher start(NativeEngine engine, DispatcherSpec spec, boolean drain) {
        NativeDispatcher dispatcher = new NativeDispatcher(engine, spec, drain);
        try {
            dispatcher.start();
        } catch (RuntimeException | Error failure) {
            dispatcher.hasStarted.complete(false);
            dispatcher.free();
            throw failure;
        }
        return dispatcher;
    }

    /** Java's threads start first, because a C dispatcher that has started can end only with their help. */
    private void start() {
        if (handlers.isEmpty()) {
            throw new IllegalArgumentException("a dispatcher needs a handler: call handle first");
        }
        handlers.keySet().forEach(handle::pull);
        workers.start();
        Threads.forApplication("onelock-dispatcher").newThread(this::run).start();
        RUNNING.add(this);
        handle.start();
        hasStarted.complete(true);
    }

    private void free() {
        RUNNING.remove(this);
        handle.free();
        workers.close();
    }

    private void run() {
        if (!hasStarted.join()) {
            return;
        }
        CURRENT.set(this);
        for (Notice notice = handle.awaitNotice(); notice != Notice.ENDED; notice = handle.awaitNotice()) {
            try {
                apply(notice);
            } catch (Throwable failure) {
                // This thread must go on, or the dispatcher would never end. The likely cause is a full heap, so
                // nothing is logged. A job that was not submitted is retried.
                if (notice == Notice.RUN) {
                    handle.finish(handle.noticeHandle(), Status.EXHAUSTED, NOT_SUBMITTED);
                }
            }
        }
        CURRENT.remove();
        end();
    }

    private void apply(Notice notice) {
        switch (notice) {
            case RUN -> submit(handle.noticeHandle());
            case STOP -> interrupt(handle.noticeHandle());
            default -> report(JobRecords.event(handle.noticeValues()));
        }
    }

    private void submit(long jobHandle) {
        NativeJob job = new NativeJob(handle, jobHandle, JobRecords.job(handle.noticeValues()));
        JobHandlerFunction handler = Objects.requireNonNull(handlers.get(job.type()));
        Long key = jobHandle;
        JobHandlerFunction marked = given -> {
            CURRENT.set(this);
            try {
                handler.handle(given);
            } finally {
                CURRENT.remove();
            }
        };
        jobs.put(key, job);
        workers.submit(() -> {
            job.run(marked);
            jobs.remove(key);
        });
    }

    private void interrupt(long jobHandle) {
        NativeJob job = jobs.get(jobHandle);
        if (job != null) {
            job.interrupt();
        }
    }

    private void report(DispatchEvent event) {
        if (event.kind() == DispatchEvent.Kind.STORE_ERROR) {
            Errors.warn("a dispatcher's request failed, and will be retried: " + event.message(), null);
        }
        listeners.forEach(listener -> Errors.tell(listener, event));
    }

    private void end() {
        try {
            RuntimeException failure;
            try {
                failure = handle.noticeValues().error();
            } finally {
                free();
            }
            if (failure != null) {
                throw failure;
            }
        } catch (CancelledException closedBeforeItRan) {
            storeClosed = true;
        } catch (RuntimeException | Error failure) {
            if (!drain) {
                Errors.warn("a dispatcher has stopped", failure);
            }
            result.completeExceptionally(failure);
        } finally {
            result.complete(null);
            publishResult();
        }
    }

    private void publishResult() {
        result.whenComplete((none, failure) -> {
            if (failure == null) {
                ended.complete(null);
            } else {
                ended.completeExceptionally(failure);
            }
        });
    }

    public CompletableFuture<@Nullable Void> ended() {
        return ended.copy();
    }

    public void stop(long graceMs) {
        handle.stop(graceMs);
    }

    public void awaitStop() {
        if (CURRENT.get() == null) {
            new Pending<@Nullable Void>(result.exceptionally(logged -> null), () -> stop(0)).await();
            publishResult();
        }
    }

    public static void drain(NativeEngine engine, DispatcherSpec spec) {
        if (CURRENT.get() != null) {
            throw new IllegalStateException("a job's handler or a listener cannot drain: it could wait for itself");
        }
        start(engine, spec, true).awaitDrain();
    }

    private void awaitDrain() {
        new Pending<@Nullable Void>(result, () -> stop(0)).await();
        if (Thread.currentThread().isInterrupted()) {
            throw Errors.interrupted();
        }
        if (storeClosed) {
            throw Errors.of(Status.CANCELLED, "the store was closed");
        }
    }

    /**
     * Call it before the store shuts down. A handler that then fails because of the shutdown loses no attempt. If the
     * caller is a handler or listener, the store shuts down here, without waiting for the caller's own dispatcher.
     */
    static void stopAll(NativeEngine engine) {
        for (NativeDispatcher dispatcher : RUNNING) {
            if (dispatcher.engine == engine) {
                dispatcher.storeClosed = true;
                dispatcher.stop(0);
            }
        }
        NativeDispatcher own = CURRENT.get();
        if (own != null && own.engine == engine) {
            own.handle.shutdownStore();
        }
    }
}
