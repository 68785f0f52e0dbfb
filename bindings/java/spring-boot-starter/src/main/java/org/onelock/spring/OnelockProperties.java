package org.onelock.spring;

import java.time.Duration;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * The properties under {@code onelock}.
 *
 * @param url URL of the store, such as redis://localhost, or memory:// in a test. By default, $ONELOCK_STORE.
 * @param lease How long a lock outlives a process that died. By default, the URL's, or 30 s.
 * @param timeout Limit on one request to the store. By default, the URL's, or 3 s.
 * @param readBeforeLock What to do if a caller may have read data before a lock was taken.
 * @param renewBeforeCommit Whether to ask the store before each commit if the lock is still held.
 * @param jobs Settings for jobs.
 */
@ConfigurationProperties("onelock")
public record OnelockProperties(@Nullable String url, @Nullable Duration lease, @Nullable Duration timeout,
        @DefaultValue("warn") ReadBeforeLock readBeforeLock, @DefaultValue("true") boolean renewBeforeCommit,
        @DefaultValue JobSettings jobs) {

    /** What to do if a locked method may see data from before its lock. */
    public enum ReadBeforeLock {
        /** Log a warning, once for each method. */
        WARN,
        /** Throw an {@link IllegalStateException} before the lock is taken. */
        FAIL,
        /** Do not check. */
        IGNORE
    }

    /**
     * The properties under {@code onelock.jobs}.
     *
     * @param url URL of the jobs' store: file://, mysql:// or postgres://. By default, the store of the locks.
     * @param dispatch Whether this instance runs its job handlers.
     * @param workers The most jobs that this instance runs at a time.
     * @param name Shown as the worker of this instance's jobs. By default, HOST:PID.
     * @param maxAttempts Attempts of a job that does not set its own.
     * @param retryDelay Delay before the first retry, from which exponential backoff starts.
     * @param timeLimit Limit on one attempt. By default, none.
     * @param pollInterval How often an idle instance looks for jobs.
     * @param grace How long running jobs may go on at shutdown before they are interrupted.
     */
    public record JobSettings(@Nullable String url, @DefaultValue("true") boolean dispatch,
            @DefaultValue("5") int workers, @Nullable String name, @DefaultValue("5") int maxAttempts,
            @DefaultValue("1s") Duration retryDelay, @Nullable Duration timeLimit,
            @DefaultValue("1s") Duration pollInterval, @DefaultValue("20s") Duration grace) {

        /** Checks the one setting that is not used until the shutdown. */
        public JobSettings {
            if (grace.isNegative()) {
                throw new IllegalArgumentException("onelock.jobs.grace is negative");
            }
        }

        /** Leaves out the URL, which may have a password. */
        @Override
        public String toString() {
            return "JobSettings";
        }
    }

    /** Leaves out the URL, which may have a password. */
    @Override
    public String toString() {
        return "OnelockProperties";
    }
}
