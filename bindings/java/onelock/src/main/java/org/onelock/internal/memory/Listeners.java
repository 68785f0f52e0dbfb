package org.onelock.internal.memory;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.onelock.Event;
import org.onelock.internal.Errors;
import org.onelock.internal.Threads;

/** Gives events to the listeners, in order, on one thread. */
final class Listeners {
    private static final int QUEUE_MAX = 65_536;

    final List<Consumer<Event>> all = new CopyOnWriteArrayList<>();
    private final Executor thread = new ThreadPoolExecutor(0, 1, 1, TimeUnit.MINUTES,
            new LinkedBlockingQueue<>(QUEUE_MAX), Threads.daemons("onelock-events"),
            new ThreadPoolExecutor.DiscardPolicy());

    void report(Event event) {
        if (!all.isEmpty()) {
            thread.execute(() -> all.forEach(listener -> Errors.tell(listener, event)));
        }
    }
}
