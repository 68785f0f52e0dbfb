package org.onelock;

/** The work may or may not have had its effect. At-most-once work may throw this to say so. */
public final class OutcomeUnknownException extends OnelockException {
    /** Makes one. */
    public OutcomeUnknownException(String message) {
        super(Status.UNKNOWN, message, null);
    }
}
