package org.onelock.spring;

import java.time.Duration;
import org.onelock.DispatchEvent;
import org.onelock.Status;

/**
 * Every bean of this type is told what the annotations do. A template is an annotation's key text, never a key, so it
 * is safe as a metric's label. The methods are called on many threads, and must be quick. What they throw is logged.
 */
public interface OnelockObserver {
    /** A wait for a lock has ended. The outcome is {@link Status#OK} if the lock was granted. */
    default void lockWaited(String template, Duration wait, Status outcome) {
    }

    /** A lock has been released. It was lost if its hold ended before that. */
    default void lockReleased(String template, Duration held, boolean lost) {
    }

    /** A run-once call has ended. The outcome is {@link Status#FAILED} if its work threw or was rolled back. */
    default void onceEnded(String template, Duration time, Status outcome, boolean ran) {
    }

    /** The job dispatcher has reported an event. */
    default void jobEvent(DispatchEvent event) {
    }
}
