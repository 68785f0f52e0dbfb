package org.onelock;

import java.sql.SQLException;

/** Work that runs in a locked transaction, and has no result. */
@FunctionalInterface
public interface TransactionAction<X extends Throwable> {
    /** Does the work. Returning commits, and throwing rolls back. */
    void run(LockedTransaction transaction) throws SQLException, X;
}
