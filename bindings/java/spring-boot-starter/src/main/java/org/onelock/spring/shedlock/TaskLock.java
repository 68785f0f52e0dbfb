package org.onelock.spring.shedlock;

import java.util.Optional;
import net.javacrumbs.shedlock.core.AbstractSimpleLock;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.SimpleLock;
import net.javacrumbs.shedlock.support.LockException;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.onelock.Hold;
import org.onelock.LockLostException;
import org.onelock.LockRequest;
import org.onelock.OnelockException;

/** A hold as ShedLock's lock. */
final class TaskLock extends AbstractSimpleLock {
    private static final Log LOG = LogFactory.getLog(OnelockLockProvider.class);

    private final LockRequest request;
    private final Hold hold;

    private TaskLock(LockRequest request, LockConfiguration configuration, Hold hold) {
        super(configuration);
        this.request = request;
        this.hold = hold;
    }

    /** The request is reentrant, and has a named owner. Empty if the key is busy, or the owner's hold is lost. */
    static Optional<SimpleLock> tryAcquire(LockRequest request, LockConfiguration configuration) {
        if (configuration.getLockAtMostFor().isZero()) {
            throw new IllegalArgumentException("lockAtMostFor of " + configuration.getName() + " must be more than 0");
        }
        try {
            return request.maxHold(configuration.getLockAtMostFor()).minHold(configuration.getLockAtLeastFor())
                    .tryAcquire().map(hold -> new TaskLock(request, configuration, hold));
        } catch (LockLostException lost) {
            return Optional.empty();
        } catch (OnelockException failure) {
            throw failed("take", configuration, failure);
        }
    }

    /** A hold's limit is fixed, so this enters the key again with the new times, and then closes the old hold. */
    @Override
    protected Optional<SimpleLock> doExtend(LockConfiguration extended) {
        Optional<SimpleLock> next = isHeldInStore() ? tryAcquire(request, extended) : Optional.empty();
        doUnlock();
        return next;
    }

    private boolean isHeldInStore() {
        try {
            hold.renew();
            return true;
        } catch (LockLostException lost) {
            return false;
        } catch (OnelockException failure) {
            throw failed("extend", lockConfiguration, failure);
        }
    }

    /** ShedLock unlocks in a finally block, where an exception would hide the task's own. */
    @Override
    protected void doUnlock() {
        try {
            hold.close();
        } catch (LockLostException lost) {
            LOG.warn("The task " + lockConfiguration.getName() + " lost its lock, so another run may have overlapped "
                    + "it: " + lost.getMessage());
        }
    }

    private static LockException failed(String action, LockConfiguration configuration, OnelockException cause) {
        return new LockException(
                "cannot " + action + " the lock " + configuration.getName() + ": " + cause.getMessage(), cause);
    }
}
