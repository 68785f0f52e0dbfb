package org.onelock;

/** The thread was interrupted, the call was cancelled, or the store was closed. */
public final class CancelledException extends OnelockException {
    /** Makes one. */
    public CancelledException(String message) {
        super(Status.CANCELLED, message, null);
    }
}
