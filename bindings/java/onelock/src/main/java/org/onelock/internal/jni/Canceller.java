package org.onelock.internal.jni;

/** An onelock_canceller, which may be cancelled at any time, also after it is freed. */
final class Canceller {
    private long canceller = create();

    synchronized long pointer() {
        return canceller;
    }

    synchronized void cancel() {
        if (canceller != 0) {
            cancel(canceller);
        }
    }

    synchronized void free() {
        free(canceller);
        canceller = 0;
    }

    private static native long create();

    private static native void cancel(long canceller);

    private static native void free(long canceller);
}
