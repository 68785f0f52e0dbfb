package org.onelock.internal.jni;

import java.time.Duration;
import java.util.concurrent.locks.StampedLock;
import java.util.function.LongConsumer;
import java.util.function.LongFunction;
import org.onelock.Grant;
import org.onelock.internal.Errors;
import org.onelock.internal.Threads;

/** An onelock_lock. It is used under a read lock, so that {@link #takePointer} can wait for its users. */
class NativeGrant implements Grant {
    private final StampedLock users = new StampedLock();
    private final long[] tokens;
    private long lock;

    NativeGrant(long lock, int keyCount) {
        this.lock = lock;
        tokens = new long[keyCount];
        for (int i = 0; i < keyCount; i++) {
            tokens[i] = token(lock, i);
        }
        MemoryOrder.afterAcquire();
    }

    /** Call it before the lock is released. Only the first caller gets the pointer, and the others 0. */
    final long takePointer() {
        MemoryOrder.beforeRelease();
        long stamp = users.writeLock();
        long taken = lock;
        lock = 0;
        users.unlockWrite(stamp);
        return taken;
    }

    /** The function gets 0 after the release. */
    private <T> T use(LongFunction<T> function) {
        long stamp = users.readLock();
        try {
            return function.apply(lock);
        } finally {
            users.unlockRead(stamp);
        }
    }

    private void useOrThrow(LongConsumer action) {
        boolean used = use(pointer -> {
            if (pointer != 0) {
                action.accept(pointer);
            }
            return pointer != 0;
        });
        if (!used) {
            throw Errors.released();
        }
    }

    @Override
    public final long token(int index) {
        return tokens[index];
    }

    @Override
    public final boolean isHeld() {
        return use(pointer -> pointer != 0 && held(pointer));
    }

    @Override
    public final Duration remaining() {
        return use(pointer -> Duration.ofMillis(pointer == 0 ? 0 : remainingMs(pointer)));
    }

    @Override
    public final void check() {
        useOrThrow(NativeGrant::throwIfLost);
    }

    @Override
    public final void renew() {
        Threads.runBlocking(() -> useOrThrow(NativeGrant::renew));
    }

    private static native long token(long lock, int index);

    private static native boolean held(long lock);

    private static native long remainingMs(long lock);

    private static native void throwIfLost(long lock);

    private static native void renew(long lock);
}
