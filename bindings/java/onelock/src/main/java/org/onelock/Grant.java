package org.onelock;

import java.time.Duration;

/** The right to work under a lock. Any thread may use it. After the lock's release it counts as not held. */
public interface Grant {
    /** The first key's fencing token: greater than every earlier token of that key. 0 if shared or with permits. */
    default long token() {
        return token(0);
    }

    /** The fencing token of the key at that index, in the order that the keys were named. */
    long token(int index);

    /** Becomes false before the lease can expire in the store, and then stays false. Does no I/O. */
    boolean isHeld();

    /** How long the hold lasts if no renewal succeeds; zero once it has ended. */
    Duration remaining();

    /**
     * Does nothing while the lock is held. Does no I/O.
     *
     * @throws LockLostException with the cause, once it is not
     */
    void check();

    /**
     * Renews now, and waits for the store's answer. Renewal is automatic, so this is only for learning whether the
     * store still has the lock.
     *
     * @throws LockLostException if it does not
     */
    void renew();
}
