package org.onelock.spring.shedlock;

import java.util.Objects;
import java.util.Optional;
import net.javacrumbs.shedlock.core.AbstractSimpleLock;
import net.javacrumbs.shedlock.core.ExtensibleLockProvider;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.LockProvider;
import net.javacrumbs.shedlock.core.SimpleLock;

/**
 * Takes each lock from two providers, and so excludes the instances that use either. Deploy it to every instance, and
 * then deploy the new provider alone. A lock can be extended if both providers can do that.
 */
public final class MigrationLockProvider implements ExtensibleLockProvider {
    private final LockProvider oldProvider;
    private final LockProvider newProvider;

    /** Makes one. Every instance must give the providers in the same order. */
    public MigrationLockProvider(LockProvider oldProvider, LockProvider newProvider) {
        this.oldProvider = Objects.requireNonNull(oldProvider, "the old provider is null");
        this.newProvider = Objects.requireNonNull(newProvider, "the new provider is null");
    }

    @Override
    public Optional<SimpleLock> lock(LockConfiguration configuration) {
        return oldProvider.lock(configuration).flatMap(oldLock -> {
            Optional<SimpleLock> newLock = Optional.empty();
            try {
                newLock = newProvider.lock(configuration);
                return newLock.map(lock -> new BothLocks(configuration, oldLock, lock));
            } finally {
                if (newLock.isEmpty()) {
                    oldLock.unlock();
                }
            }
        });
    }

    private static final class BothLocks extends AbstractSimpleLock {
        private SimpleLock oldLock;
        private final SimpleLock newLock;

        BothLocks(LockConfiguration configuration, SimpleLock oldLock, SimpleLock newLock) {
            super(configuration);
            this.oldLock = oldLock;
            this.newLock = newLock;
        }

        @Override
        protected void doUnlock() {
            try {
                newLock.unlock();
            } finally {
                oldLock.unlock();
            }
        }

        @Override
        protected Optional<SimpleLock> doExtend(LockConfiguration extended) {
            Optional<SimpleLock> oldExtended = extend(oldLock, extended);
            if (oldExtended.isEmpty()) {
                newLock.unlock();
                return Optional.empty();
            }
            // If the next call throws, the caller still unlocks this object, which then needs the valid lock.
            oldLock = oldExtended.get();
            Optional<SimpleLock> newExtended = extend(newLock, extended);
            if (newExtended.isEmpty()) {
                oldLock.unlock();
            }
            return newExtended.map(lock -> new BothLocks(extended, oldLock, lock));
        }

        private static Optional<SimpleLock> extend(SimpleLock lock, LockConfiguration extended) {
            return lock.extend(extended.getLockAtMostFor(), extended.getLockAtLeastFor());
        }
    }
}
