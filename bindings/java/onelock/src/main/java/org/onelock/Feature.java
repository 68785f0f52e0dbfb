package org.onelock;

/** What only some stores can do. */
public enum Feature {
    /** No polling: a release wakes the waiters of other handles. */
    WAKES,
    /** FIFO order: handles get a key in the order that they asked. */
    QUEUES,
    /** {@link Onelock#list}. */
    LISTS,
    /** {@link Onelock#status} describes even a new holder. */
    DESCRIBES,
    /** Shared holds and permits. */
    SHARES,
    /** A result is stored atomically with the check of its lock. */
    GUARDS_RESULTS,
    /** A hold can outlive its process: see {@link Hold#detach}. */
    TICKETS
}
