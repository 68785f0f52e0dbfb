package org.onelock.internal.jni;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.onelock.Event;
import org.onelock.internal.Errors;
import org.onelock.internal.Threads;

/** A store's event queue, and the thread that gives its events to the listeners. */
final class NativeEvents {
    private final long source = newSource();
    private final List<Consumer<Event>> listeners = new CopyOnWriteArrayList<>();
    private final AtomicBoolean started = new AtomicBoolean();

    NativeEvents() {
        long made = source;
        NativeEngine.CLEANER.register(this, () -> freeSource(made));
    }

    long pointer() {
        return source;
    }

    void add(Consumer<Event> listener) {
        listeners.add(listener);
        if (!started.getAndSet(true)) {
            enable(source);
            Threads.daemons("onelock-events").newThread(this::deliver).start();
        }
    }

    void remove(Consumer<Event> listener) {
        listeners.remove(listener);
    }

    /** The thread ends after the events that are queued. */
    void end() {
        postEnd(source);
    }

    private void deliver() {
        for (byte[] values = take(source); values != null; values = take(source)) {
            Event event = Records.event(new ValueReader(values));
            listeners.forEach(listener -> Errors.tell(listener, event));
        }
    }

    private static native long newSource();

    private static native void freeSource(long source);

    private native void enable(long source);

    private native void postEnd(long source);

    private native byte @Nullable [] take(long source);
}
