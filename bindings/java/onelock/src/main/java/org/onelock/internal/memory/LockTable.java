package org.onelock.internal.memory;

import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.onelock.CancelledException;
import org.onelock.Event;
import org.onelock.Hold;
import org.onelock.KeyStatus;
import org.onelock.LockBusyException;
import org.onelock.LockLostException;
import org.onelock.internal.Arguments;
import org.onelock.internal.Errors;
import org.onelock.internal.LockSpec;
import org.onelock.internal.Owners;
import org.onelock.internal.Pending;
import org.onelock.internal.Threads;

/** All of a handle's locks, under one monitor. Nothing blocks in it, and no application code runs in it. */
final class LockTable {
    /** Every call takes its keys in this order, which is the C library's, so calls cannot deadlock each other. */
    static final Comparator<String> KEY_ORDER =
            Comparator.comparing(key -> key.getBytes(StandardCharsets.UTF_8), Arrays::compareUnsigned);

    final Duration lease;
    final CompletableFuture<@Nullable Void> closed = new CompletableFuture<>();
    private final Listeners listeners;
    private final Map<String, KeyState> keys = new HashMap<>();
    private final Map<String, List<KeyState.Holding>> tickets = new HashMap<>();
    private long lastToken = TimeUnit.MILLISECONDS.toNanos(System.currentTimeMillis());
    private boolean closing;

    LockTable(Duration lease, Listeners listeners) {
        this.lease = lease;
        this.listeners = listeners;
    }

    static LockSpec specFor(String key, long waitMs, long maxHoldMs, @Nullable String label) {
        LockSpec spec = new LockSpec(List.of(key));
        spec.setWait(waitMs);
        spec.maxHoldMs = maxHoldMs;
        spec.label = label;
        return spec;
    }

    private static CancelledException storeClosed() {
        return new CancelledException("the store was closed");
    }

    synchronized void checkOpen() {
        if (closing) {
            throw storeClosed();
        }
    }

    Pending<Hold> startAcquire(LockSpec spec) {
        return startAcquire(spec, new String(Owners.unique(), StandardCharsets.UTF_8));
    }

    synchronized Pending<Hold> startAcquire(LockSpec spec, String owner) {
        MemoryHold hold = new MemoryHold(this, spec, owner);
        advance(hold);
        if (!hold.result.isDone() && spec.waitMs != Arguments.FOREVER) {
            hold.timer = Threads.schedule(spec.waitMs, () -> endWait(hold, null));
        }
        return new Pending<>(hold.result, () -> endWait(hold, new CancelledException("the wait was cancelled")));
    }

    /** Takes keys until one is busy. */
    private void advance(MemoryHold hold) {
        while (!hold.result.isDone() && hold.waitsFor == null) {
            if (closing) {
                fail(hold, storeClosed());
            } else if (hold.holdings.size() < hold.sortedKeys.size()) {
                takeOrQueue(hold, keys.computeIfAbsent(hold.sortedKeys.get(hold.holdings.size()), KeyState::new));
            } else if (hold.holdings.stream().anyMatch(holding -> holding.loss != null)) {
                // An early key was broken during the wait for a later one.
                releaseKeys(hold);
            } else {
                grant(hold);
            }
        }
    }

    private void takeOrQueue(MemoryHold hold, KeyState key) {
        LockSpec spec = hold.spec;
        KeyState.Holding own = spec.reentrant ? key.heldBy(hold.owner) : null;
        if (own != null && own.loss != null) {
            fail(hold, lossOf(own));
        } else if (own != null && (KeyState.isExclusive(own.spec) || KeyState.sameMode(own.spec, spec))) {
            own.users.add(hold);
            hold.holdings.add(own);
        } else if (own != null) {
            fail(hold, new LockBusyException("\"" + key.name + "\" is busy: this owner holds it shared or with a"
                    + " permit, and would wait for itself: release that hold first"));
        } else if (spec.permits != 0 && key.permits() != 0 && spec.permits != key.permits()) {
            fail(hold, new IllegalArgumentException(
                    "\"" + key.name + "\" is held with " + key.permits() + " permits, not " + spec.permits));
        } else if (key.waiters.isEmpty() && key.hasRoomFor(spec)) {
            take(hold, key);
        } else {
            key.waiters.add(hold);
            hold.waitsFor = key;
            if (spec.waitMs == 0) {
                endWait(hold, null);
            }
        }
    }

    private void take(MemoryHold hold, KeyState key) {
        long token = KeyState.isExclusive(hold.spec) ? ++lastToken : 0;
        KeyState.Holding holding = new KeyState.Holding(key, hold.spec, hold.owner, token);
        holding.users.add(hold);
        key.holders.add(holding);
        hold.holdings.add(holding);
    }

    private void grant(MemoryHold hold) {
        hold.stopTimer();
        hold.markGranted();
        long keepUntil = System.nanoTime() + hold.spec.minHoldMs * 1_000_000;
        hold.holdings.stream().filter(holding -> keepUntil - holding.keepUntil > 0)
                .forEach(holding -> holding.keepUntil = keepUntil);
        if (hold.spec.maxHoldMs != 0) {
            hold.timer = Threads.schedule(hold.spec.maxHoldMs, () -> endAtLimit(hold));
        }
        listeners.report(hold.event(Event.Kind.GRANTED, null));
        hold.result.complete(hold);
    }

    /** A null failure means that the key is busy. */
    private synchronized void endWait(MemoryHold hold, @Nullable RuntimeException failure) {
        KeyState key = hold.waitsFor;
        if (key != null) {
            key.waiters.remove(hold);
            hold.waitsFor = null;
            String label = key.holders.isEmpty() ? null : key.holders.getFirst().spec.label;
            fail(hold, failure != null ? failure : new LockBusyException(
                    "\"" + key.name + "\" is busy: held by this process" + (label == null ? "" : " (" + label + ")")));
            admitWaiters(key);
        }
    }

    private void fail(MemoryHold hold, RuntimeException failure) {
        hold.stopTimer();
        releaseKeys(hold);
        boolean busy = failure instanceof LockBusyException;
        listeners.report(hold.event(busy ? Event.Kind.BUSY : Event.Kind.FAILED, failure));
        hold.result.completeExceptionally(failure);
    }

    private void admitWaiters(KeyState key) {
        while (!closing && !key.waiters.isEmpty() && key.hasRoomFor(key.waiters.getFirst().spec)) {
            MemoryHold first = key.waiters.removeFirst();
            first.waitsFor = null;
            take(first, key);
            advance(first);
        }
        if (key.isUnused()) {
            keys.remove(key.name, key);
        }
    }

    synchronized void release(MemoryHold hold) {
        if (hold.released) {
            return;
        }
        hold.released = true;
        hold.stopTimer();
        listeners.report(hold.event(Event.Kind.RELEASED, hold.loss));
        releaseKeys(hold);
        if (hold.loss != null) {
            throw new LockLostException(hold.loss.getMessage());
        }
    }

    private void releaseKeys(MemoryHold hold) {
        List<KeyState.Holding> holdings = List.copyOf(hold.holdings);
        hold.holdings.clear();
        for (KeyState.Holding holding : holdings) {
            holding.users.remove(hold);
            if (holding.users.isEmpty()) {
                holding.owner = null;
                freeWhenDue(holding);
            }
        }
    }

    /** For a holding with no users. */
    private synchronized void freeWhenDue(KeyState.Holding holding) {
        if (holding.expiry != null) {
            holding.expiry.cancel(false);
        }
        long left = holding.keepUntil - System.nanoTime();
        if (left > 0 && holding.loss == null) {
            holding.expiry = Threads.schedule(left / 1_000_000 + 1, () -> freeWhenDue(holding));
            return;
        }
        holding.loss = "its time ran out, or it was released";
        holding.key.holders.remove(holding);
        holding.key.lost.remove(holding);
        admitWaiters(holding.key);
    }

    private synchronized void endAtLimit(MemoryHold hold) {
        lose(List.copyOf(hold.holdings), "it reached its maxHold");
    }

    /** All holders learn of the loss before any of the keys is granted again. */
    private void lose(List<KeyState.Holding> holdings, String cause) {
        List<KeyState.Holding> live = holdings.stream().filter(holding -> holding.loss == null).toList();
        for (KeyState.Holding holding : live) {
            holding.loss = cause;
            holding.key.holders.remove(holding);
            holding.key.lost.add(holding);
            holding.users.stream().filter(hold -> hold.isGranted() && hold.loss == null)
                    .forEach(hold -> reportLoss(hold, lossOf(holding)));
        }
        for (KeyState.Holding holding : live) {
            if (holding.users.isEmpty()) {
                freeWhenDue(holding);
            } else {
                admitWaiters(holding.key);
            }
        }
    }

    private static LockLostException lossOf(KeyState.Holding holding) {
        return new LockLostException("the hold on \"" + holding.key.name + "\" was lost: " + holding.loss);
    }

    private void reportLoss(MemoryHold hold, LockLostException loss) {
        hold.loss = loss;
        listeners.report(hold.event(Event.Kind.LOST, loss));
        Consumer<LockLostException> listener = hold.spec.onLost;
        if (listener != null) {
            Threads.CALLBACKS.execute(() -> Errors.tell(listener, loss));
        }
    }

    synchronized String detach(MemoryHold hold, long ms) {
        if (hold.released) {
            throw Errors.released();
        }
        List<KeyState.Holding> holdings = List.copyOf(hold.holdings);
        boolean entered = holdings.stream().anyMatch(holding -> holding.users.size() > 1);
        if (!entered && hold.loss == null) {
            holdings.forEach(holding -> holding.keepUntil = System.nanoTime() + ms * 1_000_000);
        }
        release(hold);
        if (entered) {
            throw new IllegalArgumentException(
                    "the owner has entered this hold through another lock, so it cannot become a ticket");
        }
        tickets.values().removeIf(old -> old.stream().allMatch(holding -> holding.loss != null));
        String ticket = "memory_" + ++lastToken;
        tickets.put(ticket, holdings);
        return ticket;
    }

    /** With 0 ms, it releases. */
    synchronized void changeTicket(String ticket, long ms) {
        checkOpen();
        if (!ticket.matches("memory_\\d+")) {
            throw new IllegalArgumentException("that is not a ticket of this store");
        }
        List<KeyState.Holding> holdings = tickets.getOrDefault(ticket, List.of());
        List<KeyState.Holding> live = holdings.stream().filter(holding -> holding.loss == null).toList();
        for (KeyState.Holding holding : live) {
            holding.keepUntil = System.nanoTime() + ms * 1_000_000;
            freeWhenDue(holding);
        }
        if (live.isEmpty() || live.size() < holdings.size()) {
            throw new LockLostException("the ticket's time ran out, or its hold was released or broken");
        }
    }

    synchronized boolean breakLock(String name) {
        checkOpen();
        List<KeyState.Holding> holders = List.copyOf(keys.getOrDefault(name, new KeyState(name)).holders);
        lose(holders, "it was broken");
        return !holders.isEmpty();
    }

    synchronized KeyStatus status(String name) {
        checkOpen();
        return keys.getOrDefault(name, new KeyState(name)).status(true);
    }

    synchronized List<KeyStatus> list(String prefix) {
        checkOpen();
        return keys.values().stream().filter(key -> key.name.startsWith(prefix) && !key.holders.isEmpty())
                .map(key -> key.status(false)).sorted(Comparator.comparing(KeyStatus::key, KEY_ORDER)).toList();
    }

    synchronized void close() {
        closing = true;
        for (KeyState key : List.copyOf(keys.values())) {
            List.copyOf(key.waiters).forEach(waiter -> endWait(waiter, storeClosed()));
            lose(List.copyOf(key.holders), "the store was closed");
        }
        closed.complete(null);
    }
}
