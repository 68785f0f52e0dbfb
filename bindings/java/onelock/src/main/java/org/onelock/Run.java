package org.onelock;

import java.time.Duration;
import java.time.Instant;
import org.jspecify.annotations.Nullable;

/**
 * One attempt at one scheduled time.
 *
 * @param state how it ended, if it has
 * @param scheduled the scheduled time
 * @param started when it began, by the store's clock
 * @param duration null if it is running or was interrupted
 * @param exitStatus 0 for a success, 1 for an exception, or a command's; -1 if there is none
 * @param attempt from 1
 * @param host where it ran
 * @param pid its process
 * @param message the end of its failure's text, or ""
 * @param missedBefore the times between the run before and this one
 */
public record Run(State state, Instant scheduled, Instant started, @Nullable Duration duration, int exitStatus,
        int attempt, String host, long pid, String message, History.Missed missedBefore) {

    /** The state of a run. */
    public enum State {
        RUNNING,
        SUCCEEDED,
        FAILED,
        /** Its process died or lost the lock, so the outcome is unknown. */
        INTERRUPTED,
        /** Its command could not be started. */
        NOT_STARTED
    }
}
