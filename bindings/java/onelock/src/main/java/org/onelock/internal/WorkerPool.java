package org.onelock.internal;

import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * Threads for job handlers. ThreadPoolExecutor does not fit: above its minimum it grows only when its queue is full,
 * and it rejects a task that comes just before a thread is free.
 */
public final class WorkerPool {
    private final ThreadFactory factory;
    private final int minThreads;
    private final int maxThreads;
    private final long idleNanos;

    private final Lock lock = new ReentrantLock();
    private final Condition hasWork = lock.newCondition();
    private final Queue<Runnable> tasks;
    private int threads;
    private int unfinished;
    private boolean closed;

    public WorkerPool(ThreadFactory factory, int minThreads, int maxThreads, long idleMs) {
        this.factory = factory;
        this.minThreads = minThreads;
        this.maxThreads = maxThreads;
        this.idleNanos = TimeUnit.MILLISECONDS.toNanos(idleMs);
        this.tasks = new ArrayDeque<>(maxThreads);
    }

    /** Starts the minimum of threads, so that a task never waits for one that cannot start. */
    public void start() {
        for (int i = 0; i < minThreads; i++) {
            addThread();
        }
    }

    /** For one thread at a time. The task must not throw. If no thread can start, it waits for one of the others. */
    public void submit(Runnable task) {
        boolean needsThread;
        lock.lock();
        try {
            tasks.add(task);
            needsThread = ++unfinished > threads && threads < maxThreads;
            hasWork.signal();
        } finally {
            lock.unlock();
        }
        if (needsThread) {
            try {
                addThread();
            } catch (RuntimeException | Error failure) {
                Errors.warn("cannot start another thread for jobs", failure);
            }
        }
    }

    /** The threads end once there is no task. */
    public void close() {
        lock.lock();
        try {
            closed = true;
            hasWork.signalAll();
        } finally {
            lock.unlock();
        }
    }

    private void addThread() {
        Thread thread = factory.newThread(this::work);
        if (thread == null) {
            throw new IllegalArgumentException("the thread factory returned null");
        }
        lock.lock();
        try {
            thread.start();
            threads++;
        } finally {
            lock.unlock();
        }
    }

    private void work() {
        for (Runnable task = next(false); task != null; task = next(true)) {
            task.run();
        }
    }

    /** Null when this thread is to end. */
    private @Nullable Runnable next(boolean hasFinishedOne) {
        lock.lock();
        try {
            unfinished -= hasFinishedOne ? 1 : 0;
            long idleEnds = System.nanoTime() + idleNanos;
            while (tasks.isEmpty()) {
                long left = threads > minThreads ? idleEnds - System.nanoTime() : Long.MAX_VALUE;
                if (closed || left <= 0) {
                    threads--;
                    return null;
                }
                try {
                    hasWork.awaitNanos(left);
                } catch (InterruptedException meantForAHandler) {
                    continue;
                }
            }
            return tasks.remove();
        } finally {
            lock.unlock();
        }
    }
}
