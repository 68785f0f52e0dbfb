package org.onelock;

/** The hold ended before its release, so the work may have overlapped another holder's. */
public final class LockLostException extends OnelockException {
    /** Makes one. */
    public LockLostException(String message) {
        super(Status.LOST, message, null);
    }
}
