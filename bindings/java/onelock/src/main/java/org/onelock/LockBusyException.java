package org.onelock;

/** Someone else held the key for the whole wait. The work has not run. */
public final class LockBusyException extends OnelockException {
    /** Makes one. */
    public LockBusyException(String message) {
        super(Status.BUSY, message, null);
    }
}
