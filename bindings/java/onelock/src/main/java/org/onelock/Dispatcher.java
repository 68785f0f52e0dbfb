package org.onelock;

import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadFactory;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.onelock.internal.Arguments;
import org.onelock.internal.DispatcherSpec;
import org.onelock.internal.jni.NativeDispatcher;

/**
 * Claims jobs, and runs their handlers on a pool of threads. It keeps the JVM running until it, or its store, is
 * closed. Closing the store stops it with no grace period.
 *
 * <pre>{@code
 * Dispatcher dispatcher = store.jobs().dispatcher().handle("mail", job -> send(job.payloadText())).start();
 * }</pre>
 */
public final class Dispatcher implements AutoCloseable {
    private static final Duration DEFAULT_GRACE = Duration.ofSeconds(30);

    private final NativeDispatcher running;

    private Dispatcher(NativeDispatcher running) {
        this.running = running;
    }

    /**
     * Claims no more jobs, and waits until the handlers have returned. Those that still run after the grace period
     * are interrupted; if they then fail, their jobs lose no attempt. A later call can shorten the grace period, and
     * an interrupt of the caller ends it.
     *
     * <p>In a handler or listener of any dispatcher it does not wait, since that could be a deadlock.
     */
    public void stop(Duration grace) {
        stopAsync(grace);
        running.awaitStop();
    }

    /** As {@link #stop}, but returns {@link #ended} at once. */
    public CompletableFuture<@Nullable Void> stopAsync(Duration grace) {
        running.stop(Arguments.waitMs(grace, "the grace period"));
        return ended();
    }

    /**
     * Completes when the dispatcher has stopped. It fails, and the failure is logged, if an error that retrying cannot
     * cure has stopped it, or if the store never got some results, so that those jobs will run again.
     */
    public CompletableFuture<@Nullable Void> ended() {
        return running.ended();
    }

    /** Stops it with a grace period of 30 s. */
    @Override
    public void close() {
        stop(DEFAULT_GRACE);
    }

    /** A dispatcher's handlers and settings. It is for one thread, and can start any number of dispatchers. */
    public static final class Builder {
        private static final int WORKERS_MAX = 1024;

        private final Jobs jobs;
        private final DispatcherSpec spec = new DispatcherSpec();

        Builder(Jobs jobs) {
            this.jobs = jobs;
        }

        private static int inRange(int value, int least, int most, String name) {
            if (value < least || value > most) {
                throw new IllegalArgumentException(name + " must be from " + least + " to " + most + ", not " + value);
            }
            return value;
        }

        /** Gives a type its handler. A dispatcher has up to 64 types. */
        public Builder handle(String type, JobHandlerFunction handler) {
            Objects.requireNonNull(handler, "the handler is null");
            if (spec.handlers.putIfAbsent(Arguments.jobType(type), handler) != null) {
                throw new IllegalArgumentException("the type \"" + type + "\" already has a handler");
            }
            return this;
        }

        /** Shown as the worker of its jobs: HOST:PID by default. */
        public Builder name(String name) {
            spec.name = Arguments.text(name, "dispatcher's name", Arguments.LABEL_MAX);
            return this;
        }

        /** The most jobs that run at a time: up to 1,024, and 5 by default. */
        public Builder workers(int most) {
            spec.maxWorkers = inRange(most, 1, WORKERS_MAX, "workers");
            return this;
        }

        /** Threads that stay when idle: 5 by default, or {@link #workers} if that is fewer. */
        public Builder minWorkers(int least) {
            spec.minWorkers = inRange(least, 1, WORKERS_MAX, "minWorkers");
            return this;
        }

        /** An idle thread above the minimum ends after this: 1 minute by default. */
        public Builder idleTime(Duration time) {
            spec.idleMs = Arguments.positiveMs(time, "idleTime");
            return this;
        }

        /** Makes the handlers' threads, which may be virtual. */
        public Builder threadFactory(ThreadFactory factory) {
            spec.threadFactory = Objects.requireNonNull(factory, "the thread factory is null");
            return this;
        }

        /** Claimed jobs that wait here for a worker, even while another dispatcher is idle: none by default. */
        public Builder prefetch(int jobs) {
            spec.prefetch = inRange(jobs, 0, WORKERS_MAX, "prefetch");
            return this;
        }

        /** More jobs are prefetched when fewer than this wait: 2 by default. */
        public Builder refillBelow(int jobs) {
            spec.refillBelow = inRange(jobs, 1, WORKERS_MAX, "refillBelow");
            return this;
        }

        /** For a type that had no due job: 1 s by default. */
        public Builder pollInterval(Duration interval) {
            spec.pollMs = Arguments.positiveMs(interval, "pollInterval");
            return this;
        }

        /** The longest pause after an error of the store: 10 s by default. */
        public Builder maxBackoff(Duration backoff) {
            spec.maxBackoffMs = Arguments.positiveMs(backoff, "maxBackoff");
            return this;
        }

        /** For jobs that do not set their own: 5 by default. */
        public Builder maxAttempts(int attempts) {
            spec.maxAttempts = inRange(attempts, 1, Integer.MAX_VALUE, "maxAttempts");
            return this;
        }

        /** Before the first retry: 1 s by default. Exponential backoff follows, to 1 hour, with up to 25% jitter. */
        public Builder retryDelay(Duration delay) {
            spec.retryMs = Arguments.positiveMs(delay, "retryDelay");
            return this;
        }

        /** Of one attempt, for jobs that do not set their own: none by default. */
        public Builder timeLimit(Duration limit) {
            spec.timeLimitMs = Arguments.positiveMs(limit, "timeLimit");
            return this;
        }

        /** How long done and cancelled jobs are kept: 1 day by default. */
        public Builder keep(Duration time) {
            spec.keepMs = Arguments.positiveMs(time, "keep");
            return this;
        }

        /** How long failed jobs are kept: 30 days by default. */
        public Builder keepFailed(Duration time) {
            spec.keepFailedMs = Arguments.positiveMs(time, "keepFailed");
            return this;
        }

        /** Adds a listener. While it runs, no job is started or interrupted, so it should return quickly. */
        public Builder listener(Consumer<DispatchEvent> listener) {
            spec.listeners.add(Objects.requireNonNull(listener, "the listener is null"));
            return this;
        }

        /** Starts a dispatcher. No server is contacted yet, and it retries for as long as the store is unavailable. */
        public Dispatcher start() {
            return new Dispatcher(NativeDispatcher.start(jobs.nativeEngine(), spec));
        }

        /**
         * Runs jobs until none of these types is running, or due and not paused. A retry that is not yet due is left.
         *
         * @throws CancelledException after an interrupt, or if the store was closed; the handlers have then returned
         * @throws IllegalStateException in a handler or listener
         */
        public void drain() {
            NativeDispatcher.drain(jobs.nativeEngine(), spec);
        }
    }
}
