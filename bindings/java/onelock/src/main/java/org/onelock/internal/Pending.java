package org.onelock.internal;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A call in progress. Its result completes on a thread that must not be blocked, and soon after a cancellation. */
public record Pending<T extends @Nullable Object>(CompletableFuture<T> result, Runnable cancel) {
    /** An interrupt cancels the call. The thread stays interrupted, and gets the result if that came first. */
    public T await() {
        try {
            result.get();
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
            cancel.run();
        } catch (ExecutionException failed) {
            return Stages.join(result);
        }
        return Stages.join(result);
    }

    /** A future for the application. If that completes it first, the call is cancelled, and a result is discarded. */
    public CompletableFuture<T> toFuture(Consumer<T> discard) {
        CompletableFuture<T> future = new CompletableFuture<>();
        result.whenCompleteAsync((value, failure) -> {
            if (failure != null) {
                future.completeExceptionally(Stages.cause(failure));
            } else if (!future.complete(value)) {
                discard.accept(value);
            }
        }, Threads.CALLBACKS);
        future.whenComplete((value, failure) -> {
            if (!result.isDone()) {
                cancel.run();
            }
        });
        return future;
    }
}
