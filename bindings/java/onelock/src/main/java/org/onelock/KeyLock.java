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
        acquireUninterruptibly(request.waitForever());
    }

    @Override
    public void lockInterruptibly() throws InterruptedException {
        acquire(request.waitForever());
    }

    @Override
    public boolean tryLock() {
        return acquireUninterruptibly(request.waitFor(Duration.ZERO));
    }

    @Override
    public boolean tryLock(long time, TimeUnit unit) throws InterruptedException {
        return acquire(request.waitFor(Duration.ofNanos(unit.toNanos(Math.max(time, 0)))));
    }

    private boolean acquire(LockRequest withWait) throws InterruptedException {
        try {
            Optional<Hold> hold = withWait.tryAcquire();
            hold.ifPresent(held -> threadHolds.get().computeIfAbsent(identity, any -> new ArrayDeque<>()).push(held));
            return hold.isPresent();
        } catch (CancelledException cancelled) {
            if (Thread.interrupted()) {
                throw new InterruptedException("interrupted while waiting for " + identity.keys());
            }
            throw cancelled;
        }
    }

    private boolean acquireUninterruptibly(LockRequest withWait) {
        boolean interrupted = false;
        try {
            while (true) {
                try {
                    return acquire(withWait);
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
