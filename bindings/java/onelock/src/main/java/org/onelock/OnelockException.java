package org.onelock;

import org.jspecify.annotations.Nullable;

/** A failure of a call. Its message names the cause. The failures that callers often handle have subclasses. */
public class OnelockException extends RuntimeException {
    private final Status status;
    private boolean workRan;
    private transient @Nullable Object result;

    /** Makes one. */
    public OnelockException(Status status, String message, @Nullable Throwable cause) {
        super(message, cause);
        this.status = status;
    }

    /** The kind of failure. */
    public Status status() {
        return status;
    }

    /** True if a run-once call's work succeeded here, but was not recorded, so that it may run again. */
    public boolean workRan() {
        return workRan;
    }

    /** That work's result, if {@link #workRan}. */
    public @Nullable Object result() {
        return result;
    }

    void setResult(@Nullable Object value) {
        workRan = true;
        result = value;
    }
}
