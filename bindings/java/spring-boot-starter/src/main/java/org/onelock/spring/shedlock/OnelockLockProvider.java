package org.onelock.spring.shedlock;

import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import net.javacrumbs.shedlock.core.ExtensibleLockProvider;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.SimpleLock;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.onelock.Feature;
import org.onelock.LockRequest;
import org.onelock.Onelock;

/**
 * ShedLock's locks on a onelock store. A lock's name is its key.
 *
 * <p>A lock is renewed until it is unlocked or {@code lockAtMostFor} has passed. If its process dies first, it is free
 * within the store's lease. A failure of the store is ShedLock's {@code LockException}.
 *
 * <p>These locks do not exclude those of any other provider. To move from one, see {@link MigrationLockProvider}.
 */
public final class OnelockLockProvider implements ExtensibleLockProvider {
    private static final Log LOG = LogFactory.getLog(OnelockLockProvider.class);
    private static final AtomicLong OWNERS = new AtomicLong();

    private final Onelock store;
    private final AtomicBoolean warned = new AtomicBoolean();

    /** Makes a provider on the store, which the caller still has to close. */
    public OnelockLockProvider(Onelock store) {
        this.store = Objects.requireNonNull(store, "the store is null");
    }

    @Override
    public Optional<SimpleLock> lock(LockConfiguration configuration) {
        warnIfMinimumEndsWithProcess(configuration);
        // Each lock has an owner of its own, so that only its extensions can enter it again.
        LockRequest request = store.lock(configuration.getName())
                .owner("shedlock-" + OWNERS.incrementAndGet()).reentrant();
        return TaskLock.tryAcquire(request, configuration);
    }

    private void warnIfMinimumEndsWithProcess(LockConfiguration configuration) {
        if (!configuration.getLockAtLeastFor().isZero() && !store.supports(Feature.TICKETS)
                && !warned.getAndSet(true)) {
            LOG.warn("On " + store.name() + ", lockAtLeastFor ends when this process stops, so the task "
                    + configuration.getName() + " may run again sooner. To avoid that on an SQL store, add "
                    + "method=table to the URL of every instance");
        }
    }
}
