package org.onelock;

import java.time.Duration;
import java.util.List;

/**
 * Something that happened on a handle.
 *
 * @param kind what happened
 * @param status OK, or the failure
 * @param message the failure's cause, or ""
 * @param keys as the caller named them; none for an outage or its end
 * @param token of the first key; 0 if it was not granted
 * @param waited from the call to the grant or the failure
 * @param held from the grant to the loss or the release
 */
public record Event(Kind kind, Status status, String message, List<String> keys, long token, Duration waited,
        Duration held) {

    /** The kinds of event. Later versions may add more. */
    public enum Kind {
        GRANTED,
        BUSY,
        /** An acquire ended as neither granted nor busy. */
        FAILED,
        /** At most once for a hold, and before its release. */
        LOST,
        RELEASED,
        /** The store has stopped answering. */
        OUTAGE,
        /** It has answered again. */
        RECOVERED,
        /** The first of a key's renewals in a row to fail. The hold lasts, and the library retries. */
        RENEWAL_FAILED,
        /** A run-once call got the result of work that it did not run. */
        REPLAYED
    }
}
