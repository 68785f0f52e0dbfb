package org.onelock;

/** Work that runs under a lock, and has no result. */
@FunctionalInterface
public interface Action<X extends Throwable> {
    /** Does the work. Whatever this throws reaches the caller unchanged. */
    void run(Grant grant) throws X;
}
