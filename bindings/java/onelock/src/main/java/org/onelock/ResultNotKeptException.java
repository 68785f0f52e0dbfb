package org.onelock;

import org.jspecify.annotations.Nullable;

/** The work is done, and will not run again, but this duplicate cannot have its result. */
public final class ResultNotKeptException extends OnelockException {
    /** Makes one. */
    public ResultNotKeptException(String message, @Nullable Throwable cause) {
        super(Status.FAILED, message, cause);
    }
}
