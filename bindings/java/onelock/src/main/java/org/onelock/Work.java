package org.onelock;

import org.jspecify.annotations.Nullable;

/** Work that runs under a lock, and has a result. */
@FunctionalInterface
public interface Work<T extends @Nullable Object, X extends Throwable> {
    /** Does the work. Whatever this throws reaches the caller unchanged. */
    T call(Grant grant) throws X;
}
