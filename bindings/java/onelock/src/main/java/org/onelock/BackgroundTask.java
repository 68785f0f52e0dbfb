package org.onelock;

import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.onelock.internal.Errors;
import org.onelock.internal.Loop;

/** A schedule, campaign or watch. Its thread keeps the JVM running until it, or its store, is closed. */
public final class BackgroundTask implements AutoCloseable {
    private final Loop loop;
    private final Thread thread;
    private final CompletableFuture<@Nullable Void> ended = new CompletableFuture<>();

    private BackgroundTask(String name, Loop loop) {
        this.loop = loop;
        this.thread = new Thread(this::run, name);
    }

    static BackgroundTask start(String name, Loop loop) {
        BackgroundTask task = new BackgroundTask(name, loop);
        task.thread.setDaemon(false);
        task.thread.start();
        return task;
    }

    private void run() {
        try {
            loop.body().run();
        } catch (CancelledException closed) {
            ended.complete(null);
        } catch (Throwable failure) {
            Errors.warn(thread.getName() + " has stopped", failure);
            ended.completeExceptionally(failure);
        } finally {
            ended.complete(null);
        }
    }

    /** Completes when the task has stopped: normally after a close, or with a failure that retrying cannot cure. */
    public CompletableFuture<@Nullable Void> ended() {
        return ended.copy();
    }

    /** Stops the task, and waits for its work or listener to return, unless that is the caller. */
    @Override
    public void close() {
        loop.cancel().run();
        if (Thread.currentThread() != thread) {
            ended.exceptionally(logged -> null).join();
        }
    }
}
