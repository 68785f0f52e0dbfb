package org.onelock.internal.memory;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.jspecify.annotations.Nullable;
import org.onelock.MismatchException;
import org.onelock.internal.Threads;

/** What is kept for each key: a run-once record, or a schedule's runs. */
final class Results {
    enum State { RUNNING, AT_MOST_ONCE, DONE, EVERY, SCHEDULE }

    /** `result` is null if it was not kept. */
    record Entry(State state, @Nullable String fingerprint, byte @Nullable [] result, @Nullable RunLog runs,
            long storedAt) {

        Entry(State state, @Nullable String fingerprint, byte @Nullable [] result) {
            this(state, fingerprint, result, null, System.nanoTime());
        }

        long ageMs() {
            return (System.nanoTime() - storedAt) / 1_000_000;
        }
    }

    private final Map<String, Entry> entries = new HashMap<>();
    private final Map<String, Future<?>> expiries = new HashMap<>();

    synchronized @Nullable Entry get(String key) {
        return entries.get(key);
    }

    /** With a `keepMs` of 0, it does not expire. */
    synchronized void put(String key, Entry entry, long keepMs) {
        remove(key);
        entries.put(key, entry);
        if (keepMs != 0) {
            expiries.put(key, Threads.schedule(keepMs, () -> removeIfSame(key, entry)));
        }
    }

    synchronized void removeIfSame(String key, Entry entry) {
        if (entries.get(key) == entry) {
            remove(key);
        }
    }

    synchronized boolean remove(String key) {
        Future<?> expiry = expiries.remove(key);
        if (expiry != null) {
            expiry.cancel(false);
        }
        return entries.remove(key) != null;
    }

    synchronized RunLog runsOf(String key) {
        RunLog runs = entries.computeIfAbsent(key, any -> new Entry(State.SCHEDULE, null, null, new RunLog(key), 0))
                .runs();
        if (runs == null) {
            throw new MismatchException("\"" + key + "\" was used for work that runs once, not on a schedule");
        }
        return runs;
    }

    synchronized List<RunLog> schedules() {
        return entries.values().stream().map(Entry::runs).filter(runs -> runs != null && runs.isRegistered()).toList();
    }

    synchronized void clear() {
        List.copyOf(entries.keySet()).forEach(this::remove);
    }
}
