package org.onelock;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * Something that happened in a dispatcher. An event about a job comes after the store has recorded it.
 *
 * @param kind what happened
 * @param type the job's type; null if the event is not about a job
 * @param jobId 0 if the event is not about a job
 * @param message the failure's cause, or ""
 * @param runTime how long the attempt ran
 */
public record DispatchEvent(Kind kind, @Nullable String type, long jobId, String message, Duration runTime) {

    /** The kinds of event. Later versions may add more. */
    public enum Kind {
        /** The dispatcher has started. */
        STARTED,
        /** The dispatcher has stopped. */
        STOPPED,
        /** A request failed, and will be retried. */
        STORE_ERROR,
        DONE,
        /** The attempt failed, and the job will run again. */
        RETRYING,
        /** The job has failed permanently, or has used its attempts. */
        FAILED,
        /** The attempt was outdated, and its result changed nothing. */
        REJECTED,
        /** The job waits again, and has lost no attempt: it had not started, or the stop interrupted it. */
        HANDED_BACK
    }
}
