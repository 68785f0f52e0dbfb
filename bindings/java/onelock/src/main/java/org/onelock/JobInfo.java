package org.onelock;

import java.time.Instant;

/**
 * A job, as the store has it.
 *
 * @param id its id
 * @param type its type
 * @param state its state
 * @param attempts how many have started
 * @param priority among the due jobs of its type, the highest runs first
 * @param added when it was added, by the store's clock
 * @param due when it is due; for a job that has ended, when it ended
 * @param worker the name of the last dispatcher to claim it, or ""
 * @param error of the last attempt that failed, or ""
 */
public record JobInfo(long id, String type, JobState state, int attempts, int priority, Instant added, Instant due,
        String worker, String error) {
}
