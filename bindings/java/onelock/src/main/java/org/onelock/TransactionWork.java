package org.onelock;

import java.sql.SQLException;
import org.jspecify.annotations.Nullable;

/** Work that runs in a locked transaction, and has a result. */
@FunctionalInterface
public interface TransactionWork<T extends @Nullable Object, X extends Throwable> {
    /** Does the work. Returning commits, and throwing rolls back. */
    T call(LockedTransaction transaction) throws SQLException, X;
}
