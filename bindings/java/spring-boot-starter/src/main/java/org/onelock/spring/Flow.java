package org.onelock.spring;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * The sections that one thread has open, which may enter each other's keys. A flow ends with its last section's call
 * and transaction. The thread's next flow has another owner, so it cannot enter a hold that a stage still uses.
 */
final class Flow {
    private static final ThreadLocal<@Nullable Flow> CURRENT = new ThreadLocal<>();
    private static final AtomicLong COUNT = new AtomicLong();

    /** A key's hold has the mode of the section that took it. */
    private record KeyUse(LockOptions first, int sections) {
        @Nullable KeyUse plus(int more) {
            return sections + more == 0 ? null : new KeyUse(first, sections + more);
        }
    }

    /** Innermost first. Only the flow's thread uses it. */
    private final Deque<Section> running = new ArrayDeque<>(2);
    private final long number = COUNT.incrementAndGet();

    // Guarded by this, because stages and JTA transactions may end on other threads.
    private final Map<String, KeyUse> locks = new HashMap<>();
    private final Map<String, OnceSection> onceSections = new HashMap<>();
    private final Map<String, LockSection> awaitingCommit = new HashMap<>();
    private final Set<LockSection> withStage = new HashSet<>();
    private int open;

    private Flow() {
    }

    /** The thread's flow, or a new one that starts with its first section. */
    static Flow current() {
        Flow flow = CURRENT.get();
        return flow != null && flow.isOpen() ? flow : new Flow();
    }

    static boolean exists() {
        return CURRENT.get() != null;
    }

    private synchronized boolean isOpen() {
        return open > 0;
    }

    String owner() {
        return "spring-flow-" + number;
    }

    /** The sections whose calls have not returned. */
    Deque<Section> running() {
        return running;
    }

    /** Opens the section, and runs its work. The section stays open until {@link #close}. */
    @Nullable Object run(Section section, Call call) throws Throwable {
        open(section);
        running.push(section);
        try {
            return call.runWork(section.grant());
        } finally {
            running.pop();
        }
    }

    private synchronized void open(Section section) {
        if (open++ == 0) {
            CURRENT.set(this);
        }
        for (String key : section.keys) {
            if (section instanceof OnceSection once) {
                onceSections.put(key, once);
            } else if (section instanceof LockSection lock) {
                locks.merge(key, new KeyUse(lock.options, 1), (use, added) -> use.plus(1));
            }
        }
    }

    synchronized void close(Section section) {
        for (String key : section.keys) {
            if (section instanceof OnceSection) {
                onceSections.remove(key, section);
            } else {
                locks.computeIfPresent(key, (same, use) -> use.plus(-1));
                awaitingCommit.remove(key, section);
            }
        }
        if (--open == 0 && CURRENT.get() == this) {
            CURRENT.remove();
        }
    }

    synchronized boolean hasLocked(List<String> keys) {
        return locks.keySet().containsAll(keys);
    }

    /** False if the flow holds the key in a mode that does not include this one. */
    synchronized boolean mayLock(String key, LockOptions options) {
        KeyUse use = locks.get(key);
        return use == null || use.first().includes(options);
    }

    /** The section that holds the key for a run, if any. */
    synchronized @Nullable OnceSection onceSection(String key) {
        OnceSection section = onceSections.get(key);
        return section != null && section.guardsCommit() ? section : null;
    }

    /** The section's call has returned into a caller's transaction. */
    synchronized void awaitCommit(LockSection section) {
        section.keys.forEach(key -> awaitingCommit.put(key, section));
    }

    /** The last section that was given to {@link #awaitCommit} with the key, if it is still open. */
    synchronized @Nullable LockSection sectionAwaitingCommit(String key) {
        return awaitingCommit.get(key);
    }

    synchronized void stageStarted(LockSection section) {
        withStage.add(section);
    }

    synchronized void stageEnded(LockSection section) {
        withStage.remove(section);
    }

    /** The sections whose calls have returned a stage that is not complete. */
    synchronized List<LockSection> sectionsWithStage() {
        return withStage.isEmpty() ? List.of() : List.copyOf(withStage);
    }
}
