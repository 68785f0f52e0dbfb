package org.onelock.internal.jni;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import org.onelock.internal.Errors;
import org.onelock.internal.Threads;

/** The completion queue, and the one thread that takes from it. The thread runs only while completions exist. */
final class Completions {
    private static final long IDLE_MS = 60_000;
    private static final Map<Long, Completion> BY_TAG = new ConcurrentHashMap<>();
    private static final AtomicLong TAGS = new AtomicLong();

    /** 0 while there is no thread. Guarded by the class. */
    private static long queue;

    private Completions() {
    }

    /** `onPosted` runs on the queue's thread, so it must not block, or run the application's code. */
    static synchronized Completion create(Consumer<Completion> onPosted) {
        if (queue == 0) {
            long made = newQueue();
            try {
                Threads.daemons("onelock-completions").newThread(() -> deliver(made)).start();
            } catch (OutOfMemoryError noThread) {
                freeQueue(made);
                throw noThread;
            }
            queue = made;
        }
        long tag = TAGS.incrementAndGet();
        Completion completion = new Completion(queue, tag, onPosted);
        BY_TAG.put(tag, completion);
        return completion;
    }

    static void forget(long tag) {
        BY_TAG.remove(tag);
    }

    private static void deliver(long own) {
        while (true) {
            long tag = take(own, IDLE_MS);
            if (tag == 0 && stopIfUnused()) {
                freeQueue(own);
                return;
            }
            Completion completion = BY_TAG.get(tag);
            if (completion != null) {
                Errors.tell(Completion::deliver, completion);
            }
        }
    }

    private static synchronized boolean stopIfUnused() {
        if (BY_TAG.isEmpty()) {
            queue = 0;
        }
        return queue == 0;
    }

    private static native long newQueue();

    private static native void freeQueue(long queue);

    private static native long take(long queue, long waitMs);
}
