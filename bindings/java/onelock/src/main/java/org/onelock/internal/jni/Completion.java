package org.onelock.internal.jni;

import java.util.function.Consumer;

/** An onelock_completion. Get one from {@link Completions#create}. */
final class Completion {
    private final long tag;
    private final Consumer<Completion> onPosted;
    private long completion;

    Completion(long queue, long tag, Consumer<Completion> onPosted) {
        this.tag = tag;
        this.onPosted = onPosted;
        this.completion = create(queue, tag);
    }

    synchronized long pointer() {
        return completion;
    }

    void deliver() {
        onPosted.accept(this);
    }

    /** Returns the lock that was posted, or 0; or throws the failure that was. After `free` it returns 0. */
    synchronized long result() {
        return completion == 0 ? 0 : result(completion);
    }

    /** Only when nothing can post it any more. `onPosted` may still run once. */
    synchronized void free() {
        free(completion);
        completion = 0;
        Completions.forget(tag);
    }

    private static native long create(long queue, long tag);

    private static native long result(long completion);

    private static native void free(long completion);
}
