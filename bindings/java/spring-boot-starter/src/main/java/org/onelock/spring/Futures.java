package org.onelock.spring;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;
import org.onelock.CancelledException;

/** Helpers for futures and their failures. */
final class Futures {
    private Futures() {
    }

    /** Without the wrapper that a dependent stage adds. */
    static @Nullable Throwable cause(@Nullable Throwable failure) {
        return failure instanceof CompletionException && failure.getCause() != null ? failure.getCause() : failure;
    }

    static @Nullable Throwable failureOf(Runnable action) {
        try {
            action.run();
            return null;
        } catch (RuntimeException failure) {
            return failure;
        }
    }

    /** The first failure, with the second as suppressed. */
    static @Nullable Throwable combine(@Nullable Throwable first, @Nullable Throwable second) {
        if (first != null && second != null && first != second) {
            first.addSuppressed(second);
        }
        return first != null ? first : second;
    }

    static void complete(CompletableFuture<@Nullable Object> future, @Nullable Object value,
            @Nullable Throwable failure) {
        if (failure == null) {
            future.complete(value);
        } else {
            future.completeExceptionally(failure);
        }
    }

    /** Waits through interrupts, and throws an unchecked failure as it is, with this thread's stack trace. */
    static @Nullable Object join(CompletableFuture<@Nullable Object> future) {
        try {
            return future.join();
        } catch (CompletionException wrapper) {
            if (wrapper.getCause() instanceof RuntimeException failure) {
                failure.fillInStackTrace();
                throw failure;
            }
            throw wrapper;
        }
    }

    /** False if the future is not complete within the limit. An interrupt throws {@link CancelledException}. */
    static boolean await(CompletableFuture<?> future, Duration limit) {
        try {
            future.get(TimeUnit.NANOSECONDS.convert(limit), TimeUnit.NANOSECONDS);
            return true;
        } catch (ExecutionException | TimeoutException ended) {
            return future.isDone();
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
            throw interrupted();
        }
    }

    static CancelledException interrupted() {
        return new CancelledException("the thread was interrupted");
    }
}
