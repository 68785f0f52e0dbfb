package org.onelock;

/** The key was already used with another fingerprint, or for another kind of work. */
public final class MismatchException extends OnelockException {
    /** Makes one. */
    public MismatchException(String message) {
        super(Status.MISMATCH, message, null);
    }
}
