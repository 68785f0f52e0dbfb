package org.onelock.internal;

import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CompletionStage;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Helpers for completion stages. */
public final class Stages {
    private Stages() {
    }

    /** Without the wrapper that a dependent stage adds. */
    public static Throwable cause(Throwable failure) {
        return failure instanceof CompletionException && failure.getCause() != null ? failure.getCause() : failure;
    }

    /** Waits through interrupts, and throws an unchecked failure as it is, with this thread's stack trace. */
    public static <T extends @Nullable Object> T join(CompletableFuture<T> future) {
        try {
            return future.join();
        } catch (CompletionException wrapper) {
            if (wrapper.getCause() instanceof RuntimeException failure) {
                failure.fillInStackTrace();
                throw failure;
            }
            if (wrapper.getCause() instanceof Error error) {
                throw error;
            }
            throw wrapper;
        }
    }

    /** Completes the future with whatever the supplier returns or throws. */
    public static <T extends @Nullable Object> void complete(CompletableFuture<T> future, Supplier<T> supplier) {
        T value;
        try {
            value = supplier.get();
        } catch (Throwable failure) {
            future.completeExceptionally(failure);
            return;
        }
        future.complete(value);
    }

    /** Starts the application's asynchronous work. If that throws, the future fails. */
    public static <T extends @Nullable Object> CompletableFuture<T> start(
            Supplier<? extends CompletionStage<T>> work) {
        return CompletableFuture.completedFuture(work).thenCompose(
                started -> Objects.requireNonNull(started.get(), "the work returned null, and not a CompletionStage"));
    }
}
