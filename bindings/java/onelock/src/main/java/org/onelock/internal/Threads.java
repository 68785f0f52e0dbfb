package org.onelock.internal;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ScheduledFuture;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The package's threads. Those of its pools are daemons, and end when they have been idle for a minute. */
public final class Threads {
    /** Runs the application's callbacks. It has no limit, so a callback that blocks delays no other. */
    public static final Executor CALLBACKS = Executors.newCachedThreadPool(daemons("onelock-callback"));

    private static final ThreadPoolExecutor REQUESTS = new ThreadPoolExecutor(
            64, 64, 1, TimeUnit.MINUTES, new LinkedBlockingQueue<>(), daemons("onelock-request"));
    private static final ScheduledThreadPoolExecutor TIMER =
            new ScheduledThreadPoolExecutor(1, daemons("onelock-timer"));
    private static final MethodHandle IS_VIRTUAL = findIsVirtual();

    static {
        REQUESTS.allowCoreThreadTimeOut(true);
        TIMER.setKeepAliveTime(1, TimeUnit.MINUTES);
        TIMER.allowCoreThreadTimeOut(true);
        TIMER.setRemoveOnCancelPolicy(true);
    }

    private Threads() {
    }

    public static ThreadFactory daemons(String name) {
        return task -> {
            Thread thread = new Thread(null, task, name, 0, false);
            thread.setDaemon(true);
            thread.setContextClassLoader(Threads.class.getClassLoader());
            return thread;
        };
    }

    /** Threads that run the application's code. They keep the JVM running, and have the caller's class loader. */
    public static ThreadFactory forApplication(String name) {
        ClassLoader loader = Thread.currentThread().getContextClassLoader();
        return task -> {
            Thread thread = new Thread(null, task, name, 0, false);
            thread.setDaemon(false);
            thread.setContextClassLoader(loader);
            return thread;
        };
    }

    private static MethodHandle findIsVirtual() {
        try {
            MethodType type = MethodType.methodType(boolean.class);
            return MethodHandles.publicLookup().findVirtual(Thread.class, "isVirtual", type);
        } catch (ReflectiveOperationException beforeJava19) {
            return MethodHandles.dropArguments(MethodHandles.constant(boolean.class, false), 0, Thread.class);
        }
    }

    public static boolean onVirtualThread() {
        try {
            return (boolean) IS_VIRTUAL.invokeExact(Thread.currentThread());
        } catch (Error error) {
            throw error;
        } catch (Throwable impossible) {
            throw new AssertionError(impossible);
        }
    }

    /**
     * Makes a native call that blocks for the store's answer. That would pin a virtual thread, so for one of those a
     * platform thread makes it. It cannot be interrupted; the store's timeout bounds it.
     */
    public static <T extends @Nullable Object> T blocking(Supplier<T> call) {
        return onVirtualThread() ? Stages.join(CompletableFuture.supplyAsync(call, REQUESTS)) : call.get();
    }

    public static void runBlocking(Runnable call) {
        blocking(() -> {
            call.run();
            return true;
        });
    }

    /** The task must not block. */
    public static ScheduledFuture<?> schedule(long delayMs, Runnable task) {
        return TIMER.schedule(task, delayMs, TimeUnit.MILLISECONDS);
    }
}
