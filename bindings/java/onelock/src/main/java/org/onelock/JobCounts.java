package org.onelock;

import java.time.Duration;

/**
 * How many jobs of a type are in each state.
 *
 * @param type the type
 * @param paused whether it is paused
 * @param due waiting, and due
 * @param delayed waiting, and not yet due
 * @param running running, or in a dispatcher's local queue
 * @param done done, and still kept
 * @param failed failed, and still kept
 * @param cancelled cancelled, and still kept
 * @param oldestWait how long the oldest due job has been due; zero if there is none
 */
public record JobCounts(String type, boolean paused, long due, long delayed, long running, long done, long failed,
        long cancelled, Duration oldestWait) {
}
