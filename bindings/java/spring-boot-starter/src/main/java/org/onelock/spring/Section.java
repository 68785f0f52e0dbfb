package org.onelock.spring;

import java.util.List;
import org.jspecify.annotations.Nullable;
import org.onelock.Grant;
import org.onelock.LockLostException;
import org.onelock.StoreUnavailableException;

/** One call's use of its keys: from the grant until the call, its stage and its transaction have all ended. */
abstract class Section {
    /** How a transaction ended. */
    enum Ending { COMMITTED, ROLLED_BACK, UNKNOWN }

    final Services services;
    final Flow flow;
    final List<String> keys;
    /** Null until the call has returned into a caller's transaction. */
    @Nullable CallersTransaction callersTransaction;

    Section(Services services, Flow flow, List<String> keys) {
        this.services = services;
        this.flow = flow;
        this.keys = keys;
    }

    abstract Grant grant();

    /** The caller's transaction, which the section has joined, has ended. */
    abstract void afterCallersTransaction(Ending ending);

    /** The caller's transaction goes on, but is rolled back to a savepoint from before the call. */
    void afterSavepointRollback() {
    }

    /** A transaction that could write has ended during the call. */
    void afterInnerTransaction(String name, Ending ending) {
    }

    /** Whether a loss must prevent the commit. */
    boolean guardsCommit() {
        return true;
    }

    /**
     * Throws {@link LockLostException} if the hold is lost. A renewal also finds a loss that the holder has not been
     * told of yet, and gives the commit a whole lease.
     */
    final void checkBeforeCommit(boolean renew) {
        if (!guardsCommit()) {
            return;
        }
        grant().check();
        if (renew && services.properties().renewBeforeCommit()) {
            try {
                grant().renew();
            } catch (StoreUnavailableException outage) {
                // Nobody else can have the key while the lease lasts.
                grant().check();
            }
        }
    }
}
