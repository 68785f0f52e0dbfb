package org.onelock.spring.integration;

import java.util.Objects;
import java.util.concurrent.locks.Lock;
import org.onelock.LockRequest;
import org.onelock.Onelock;
import org.springframework.integration.support.locks.LockRegistry;

/**
 * Spring Integration's locks on a onelock store. They are reentrant, belong to a thread, and are renewed until they
 * are unlocked. After a loss, re-entry and {@code unlock} throw {@link org.onelock.LockLostException}.
 *
 * <p>The registry keeps nothing for a key that is not held, so it needs no expiry. On Spring Integration 7, declare it
 * as a {@code LockRegistry<Lock>} or a {@code LockRegistry<DistributedLock>}.
 */
public final class OnelockLockRegistry implements LockRegistry {
    private final Onelock store;

    /** Makes a registry on the store, which the caller still has to close. */
    public OnelockLockRegistry(Onelock store) {
        this.store = Objects.requireNonNull(store, "the store is null");
    }

    /**
     * The lock of a key, as {@link LockRequest#asLock} describes it.
     *
     * @throws IllegalArgumentException if the key is not a String, because other objects may have no text that is the
     *         same in every process
     */
    @Override
    public Lock obtain(Object lockKey) {
        if (!(lockKey instanceof String key)) {
            throw new IllegalArgumentException("the lock's key must be a String, not "
                    + (lockKey == null ? "null" : "a " + lockKey.getClass().getName()));
        }
        return DistributedLocks.of(store.lock(key));
    }
}
