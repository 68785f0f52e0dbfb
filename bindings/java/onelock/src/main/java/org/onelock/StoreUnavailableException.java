package org.onelock;

/** The store cannot be reached, or cannot serve now. A retry may succeed. */
public final class StoreUnavailableException extends OnelockException {
    /** Makes one. */
    public StoreUnavailableException(String message) {
        super(Status.UNAVAILABLE, message, null);
    }
}
