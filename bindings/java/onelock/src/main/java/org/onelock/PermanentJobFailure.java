package org.onelock;

import org.jspecify.annotations.Nullable;

/** A handler throws this to fail its job with no retry. */
public class PermanentJobFailure extends RuntimeException {
    /** Makes one. */
    public PermanentJobFailure(String message) {
        super(message);
    }

    /** Makes one with its cause. */
    public PermanentJobFailure(String message, @Nullable Throwable cause) {
        super(message, cause);
    }
}
