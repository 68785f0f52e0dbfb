package org.onelock.internal.memory;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import org.jspecify.annotations.Nullable;
import org.onelock.CancelledException;
import org.onelock.Hold;
import org.onelock.internal.LockSpec;
import org.onelock.internal.Pending;
import org.onelock.internal.Stages;
import org.onelock.internal.Threads;

/** The waits of one platform thread, which end with CancelledException after a cancellation or the store's close. */
final class Waits {
    private final LockTable locks;
    private final CompletableFuture<@Nullable Void> cancelled = new CompletableFuture<>();

    Waits(LockTable locks) {
        this.locks = locks;
    }

    void cancel() {
        cancelled.complete(null);
    }

    private void check() {
        locks.checkOpen();
        if (cancelled.isDone()) {
            throw new CancelledException("the wait was cancelled");
        }
    }

    <T extends @Nullable Object> T await(CompletableFuture<T> future) {
        CompletableFuture.anyOf(future, cancelled, locks.closed).exceptionally(reportedBelow -> null).join();
        check();
        return Stages.join(future);
    }

    void sleep(long ms) {
        CompletableFuture<Boolean> due = new CompletableFuture<>();
        Future<?> timer = Threads.schedule(ms, () -> due.complete(true));
        try {
            await(due);
        } finally {
            timer.cancel(false);
        }
    }

    Hold acquire(LockSpec spec) {
        check();
        Pending<Hold> pending = locks.startAcquire(spec);
        try {
            return await(pending.result());
        } catch (CancelledException stopped) {
            pending.cancel().run();
            pending.result().thenAccept(Hold::closeAsync);
            throw stopped;
        }
    }
}
