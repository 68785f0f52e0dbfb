package org.onelock.internal.jni;

import java.sql.SQLException;
import java.sql.Statement;
import java.util.concurrent.ScheduledFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;
import org.onelock.internal.Arguments;
import org.onelock.internal.Errors;
import org.onelock.internal.Threads;

/**
 * Aborts a transaction's connection at a deadline. It also cancels the statement of a thread that is interrupted,
 * because a read from a socket ignores interrupts.
 */
final class Watchdog {
    private static final long INTERRUPT_CHECK_MS = 100;

    private final JdbcConnection connection;
    private final Thread caller = Thread.currentThread();

    /** Guards the rest. It is held during an abort or a cancel, so that neither can reach a later use. */
    private final ReentrantLock lock = new ReentrantLock();
    private boolean hasDeadline;
    private long deadlineNanos;
    private boolean watchesInterrupts = true;
    private boolean wasInterrupted;
    private @Nullable Statement running;
    private @Nullable ScheduledFuture<?> timer;
    private boolean hasAborted;

    Watchdog(JdbcConnection connection) {
        this.connection = connection;
    }

    private void change(Runnable change) {
        lock.lock();
        try {
            change.run();
        } finally {
            lock.unlock();
        }
    }

    /** As onelock_sql_step's limit_ms. */
    void setLimit(long ms) {
        if (ms != 0) {
            change(() -> {
                hasDeadline = ms != Arguments.FOREVER;
                deadlineNanos = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(ms);
                setTimer();
            });
        }
    }

    void setRunning(@Nullable Statement statement) {
        change(() -> running = statement);
    }

    /** For a caller whose interrupt status is cleared while it waits. */
    void noteInterrupt() {
        change(() -> wasInterrupted = true);
    }

    void ignoreInterrupts() {
        change(() -> watchesInterrupts = false);
    }

    /** Removes the deadline. True if the connection has been aborted. */
    boolean stop() {
        ignoreInterrupts();
        setLimit(Arguments.FOREVER);
        // No other thread writes it any more.
        return hasAborted;
    }

    private void setTimer() {
        if (timer != null) {
            timer.cancel(false);
            timer = null;
        }
        if (hasDeadline || watchesInterrupts) {
            long leftMs =
                    hasDeadline ? TimeUnit.NANOSECONDS.toMillis(deadlineNanos - System.nanoTime()) + 1 : Long.MAX_VALUE;
            timer = Threads.schedule(watchesInterrupts ? Math.min(leftMs, INTERRUPT_CHECK_MS) : leftMs, this::onTimer);
        }
    }

    /** An abort or a cancel may open a connection, so it does not run on the timer's thread. */
    private void onTimer() {
        Threads.CALLBACKS.execute(() -> change(this::check));
    }

    private void check() {
        if (hasDeadline && System.nanoTime() - deadlineNanos >= 0) {
            hasAborted = true;
            connection.abort();
            return;
        }
        try {
            if (watchesInterrupts && running != null && (wasInterrupted || caller.isInterrupted())) {
                running.cancel();
            }
        } catch (SQLException | RuntimeException failure) {
            watchesInterrupts = false;
            Errors.warn("cannot cancel the wait of a thread that was interrupted", failure);
        }
        setTimer();
    }
}
