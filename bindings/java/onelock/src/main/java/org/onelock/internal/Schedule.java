package org.onelock.internal;

import org.jspecify.annotations.Nullable;
import org.onelock.Grant;
import org.onelock.Run;

/** A schedule, like the C library's. One thread at a time uses it, but any may cancel it. */
public interface Schedule extends AutoCloseable {
    /** Blocks; only for a platform thread. Null if this caller has nothing to do. */
    @Nullable Run startDue();

    /** Blocks until this caller is to do a run; only for a platform thread. */
    Run startNext();

    /** From a start until the finish. */
    Grant grant();

    void finish(int exitStatus, String message);

    /** Ends this start, and any later one, with CancelledException. */
    void cancel();

    @Override
    void close();
}
