package org.onelock.internal.jni;

import java.util.concurrent.atomic.AtomicInteger;

/** Makes a release happen before the next acquire. Java's memory model does not know of C's mutexes or a server. */
final class MemoryOrder {
    private static final AtomicInteger ORDER = new AtomicInteger();

    private MemoryOrder() {
    }

    static void beforeRelease() {
        ORDER.set(0);
    }

    static void afterAcquire() {
        ORDER.get();
    }
}
