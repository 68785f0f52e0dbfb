package org.onelock;

/** Runs the jobs of one type. A job may run more than once, so make its effect idempotent. */
@FunctionalInterface
public interface JobHandlerFunction {
    /**
     * The job is done if this returns. After {@link PermanentJobFailure} it has failed, and after any other exception
     * it is retried until its attempts are used. The exception's text is kept as the job's error.
     */
    void handle(Job job) throws Exception;
}
