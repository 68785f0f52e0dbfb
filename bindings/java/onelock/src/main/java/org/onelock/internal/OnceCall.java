package org.onelock.internal;

import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.onelock.Grant;

/** A run-once call as steps, like the C library's. One thread at a time uses it, but any may cancel it. */
public interface OnceCall {
    enum Step { PROBE, WORK, END }

    /** In the order of onelock_finding. */
    enum Finding { NOT_DONE, DONE, CANNOT_TELL }

    /** The result is null if it was not kept, or after a failure. */
    record Ending(@Nullable RuntimeException failure, byte @Nullable [] result, long ageMs) {
    }

    /** Acts on the last step's finding, and waits if need be. It completes on a thread that must not be blocked. */
    CompletableFuture<Step> next();

    /** During the work. */
    Grant grant();

    /** A step with no report is NOT_DONE. DONE with a null result means done, but not kept. */
    void report(Finding finding, byte @Nullable [] result);

    /** Ends the wait. The steps still go on to END. */
    void cancel();

    /** Call it once, while no step is pending. After END it does not block. */
    Ending end();
}
