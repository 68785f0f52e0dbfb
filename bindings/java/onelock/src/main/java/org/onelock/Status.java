package org.onelock;

/** The C library's results, in its order. */
public enum Status {
    OK,
    /** Someone else held the key for the whole wait. */
    BUSY,
    /** The hold ended before its release. */
    LOST,
    /** The thread was interrupted, or the store was closed. */
    CANCELLED,
    /** The store cannot serve now; a retry may succeed. */
    UNAVAILABLE,
    /** A wrong password, or missing rights. */
    DENIED,
    /** This store, or this platform, cannot do that. */
    UNSUPPORTED,
    /** A wrong key, URL or option. It is thrown as an {@link IllegalArgumentException}. */
    INVALID,
    /** Out of memory or threads, or past a stated limit of the store. */
    EXHAUSTED,
    /** The work, or a statement, failed. */
    FAILED,
    /** The work may or may not have been done. */
    UNKNOWN,
    /** The key belongs to a request with another fingerprint. */
    MISMATCH,
    /** A transaction stopped early, and committed. */
    STOPPED,
    /** A transaction was rolled back for a deadlock or a serialization failure, and is worth retrying. */
    DEADLOCK,
    /** The lock row does not exist. */
    NO_ROW,
    /** The lock row is disabled. */
    ROW_DISABLED
}
