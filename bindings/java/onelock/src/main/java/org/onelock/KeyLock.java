package org.onelock;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;
import java.util.function.Supplier;

/** A lock request as a {@link Lock}. */
final class KeyLock implements Lock {
    /** Two objects with the same identity are the same lock, so one can unlock what the other locked. */
    record Identity(List<String> keys, boolean shared, int permits) {
    }

    /** Each thread's holds on one store, the newest first. */
    static final class ThreadHolds extends ThreadLocal<Map<Identity, Deque<Hold>>> {
        @Override
        protected Map<Identity, Deque<Hold>> initialValue() {
            return new HashMap<>();
        }
    }

    private final LockRequest request;
    private final Identity identity;
    private final ThreadHolds threadHolds;

    KeyLock(LockRequest request, Identity identity, ThreadHolds threadHolds) {
        this.request = request;
        this.identity = identity;
        this.threadHolds = threadHolds;
    }

    @Override
    public void lock() {
        acquireUninterruptibly(this::waitForever);
    }

    @Override
    public void lockInterruptibly() throws InterruptedException {
        acquire(this::waitForever);
    }

    @Override
    public boolean tryLock() {
        return acquireUninterruptibly(request.waitFor(Duration.ZERO)::tryAcquire);
    }

    @Override
    public boolean tryLock(long time, TimeUnit unit) throws InterruptedException {
        return acquire(request.waitFor(Duration.ofNanos(unit.toNanos(Math.max(time, 0))))::tryAcquire);
    }

    /** It can still throw LockBusyException, if the thread holds the key in another mode. */
    private Optional<Hold> waitForever() {
        return Optional.of(request.waitForever().acquire());
    }

    private boolean acquire(Supplier<Optional<Hold>> attempt) throws InterruptedException {
        try {
            Optional<Hold> hold = attempt.get();
            hold.ifPresent(held -> threadHolds.get().computeIfAbsent(identity, any -> new ArrayDeque<>()).push(held));
            return hold.isPresent();
        } catch (CancelledException cancelled) {
            if (Thread.interrupted()) {
                throw new InterruptedException("interrupted while waiting for " + identity.keys());
            }
            throw cancelled;
        }
    }

    private boolean acquireUninterruptibly(Supplier<Optional<Hold>> attempt) {
        boolean interrupted = false;
        try {
            while (true) {
                try {
                    return acquire(attempt);
                } catch (InterruptedException e) {
                    interrupted = true;
                }
            }
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    @Override
    public void unlock() {
        Map<Identity, Deque<Hold>> all = threadHolds.get();
        Deque<Hold> holds = all.get(identity);
        Hold newest = holds == null ? null : holds.pop();
        if (holds != null && holds.isEmpty()) {
            all.remove(identity);
        }
        if (all.isEmpty()) {
            threadHolds.remove();
        }
        if (newest == null) {
            throw new IllegalMonitorStateException("this thread does not hold " + identity.keys()
                    + ": to release on another thread, use acquire() and close its Hold");
        }
        newest.close();
    }

    @Override
    public Condition newCondition() {
        throw new UnsupportedOperationException("a lock on a key has no conditions");
    }
}
