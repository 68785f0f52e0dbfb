package org.onelock.internal.memory;

import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import org.jspecify.annotations.Nullable;
import org.onelock.Event;
import org.onelock.Hold;
import org.onelock.LockLostException;
import org.onelock.OnelockException;
import org.onelock.Status;
import org.onelock.internal.Arguments;
import org.onelock.internal.Errors;
import org.onelock.internal.LockSpec;
import org.onelock.internal.Stages;

/** One call's lock, from the start of its wait. The table's monitor guards it. */
final class MemoryHold implements Hold {
    final LockSpec spec;
    final String owner;
    /** Each key once, in the order in which they are taken. */
    final List<String> sortedKeys;
    final List<KeyState.Holding> holdings = new ArrayList<>();
    final CompletableFuture<Hold> result = new CompletableFuture<>();
    final Instant since = Instant.now();
    @Nullable KeyState waitsFor;
    /** Ends the wait, or after the grant the hold. */
    @Nullable Future<?> timer;
    @Nullable LockLostException loss;
    boolean released;

    private final LockTable table;
    private final long began = System.nanoTime();
    private long granted;
    private long @Nullable [] tokens;

    MemoryHold(LockTable table, LockSpec spec, String owner) {
        this.table = table;
        this.spec = spec;
        this.owner = owner;
        this.sortedKeys = spec.keys.stream().distinct().sorted(LockTable.KEY_ORDER).toList();
    }

    void markGranted() {
        granted = System.nanoTime();
        tokens = spec.keys.stream().mapToLong(key -> holdings.get(sortedKeys.indexOf(key)).token).toArray();
    }

    boolean isGranted() {
        return tokens != null;
    }

    void stopTimer() {
        if (timer != null) {
            timer.cancel(false);
        }
    }

    Event event(Event.Kind kind, @Nullable RuntimeException failure) {
        Status status = failure == null ? Status.OK
                : failure instanceof OnelockException known ? known.status() : Status.INVALID;
        long now = System.nanoTime();
        long waitEnded = isGranted() ? granted : now;
        return new Event(kind, status, failure == null ? "" : failure.getMessage(), spec.keys,
                isGranted() ? token() : 0, Duration.ofNanos(waitEnded - began),
                Duration.ofNanos(kind == Event.Kind.GRANTED ? 0 : now - waitEnded));
    }

    @Override
    public long token(int index) {
        return Objects.requireNonNull(tokens)[index];
    }

    @Override
    public boolean isHeld() {
        synchronized (table) {
            return loss == null && !released;
        }
    }

    @Override
    public Duration remaining() {
        synchronized (table) {
            if (!isHeld()) {
                return Duration.ZERO;
            }
            return spec.maxHoldMs == 0 ? table.lease
                    : Duration.ofNanos(Math.max(granted + spec.maxHoldMs * 1_000_000 - System.nanoTime(), 0));
        }
    }

    @Override
    public void check() {
        synchronized (table) {
            if (released) {
                throw Errors.released();
            }
            if (loss != null) {
                throw new LockLostException(loss.getMessage());
            }
        }
    }

    @Override
    public void renew() {
        check();
    }

    @Override
    public void close() {
        table.release(this);
    }

    @Override
    public CompletableFuture<@Nullable Void> closeAsync() {
        CompletableFuture<@Nullable Void> closed = new CompletableFuture<>();
        Stages.complete(closed, () -> {
            close();
            return null;
        });
        return closed;
    }

    @Override
    public String detach(Duration duration) {
        return table.detach(this, Arguments.positiveMs(duration, "the duration"));
    }
}
