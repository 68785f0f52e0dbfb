package org.onelock.internal.memory;

import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.onelock.CancelledException;
import org.onelock.Event;
import org.onelock.Grant;
import org.onelock.Hold;
import org.onelock.LockBusyException;
import org.onelock.LockLostException;
import org.onelock.MismatchException;
import org.onelock.OutcomeUnknownException;
import org.onelock.Status;
import org.onelock.internal.Errors;
import org.onelock.internal.OnceCall;
import org.onelock.internal.OnceSpec;
import org.onelock.internal.Pending;
import org.onelock.internal.Stages;
import org.onelock.internal.Threads;

/** A run-once call. Each stage returns the caller's next step, and sets the stage that follows it. */
final class MemoryOnceCall implements OnceCall {
    private static final int RESULT_MAX = 512 * 1024;

    private final LockTable locks;
    private final Results results;
    private final Listeners listeners;
    private final OnceSpec spec;
    private final long keepMs;
    private final long began = System.nanoTime();
    private final CompletableFuture<@Nullable Void> cancelled = new CompletableFuture<>();

    private Supplier<CompletableFuture<Step>> stage = this::start;
    private @Nullable Pending<Hold> wait;
    private @Nullable Hold hold;
    private Finding finding = Finding.NOT_DONE;
    private byte @Nullable [] reported;
    private Ending ending = new Ending(new CancelledException("the call was cancelled"), null, 0);

    MemoryOnceCall(LockTable locks, Results results, Listeners listeners, OnceSpec spec) {
        this.locks = locks;
        this.results = results;
        this.listeners = listeners;
        this.spec = spec;
        this.keepMs = spec.everyMs != 0 ? spec.everyMs - spec.everyMs / 10 : spec.keepMs != 0 ? spec.keepMs : 3_600_000;
    }

    @Override
    public CompletableFuture<Step> next() {
        return stage.get();
    }

    private CompletableFuture<Step> ask(Step step, Supplier<CompletableFuture<Step>> then) {
        finding = Finding.NOT_DONE;
        stage = then;
        return CompletableFuture.completedFuture(step);
    }

    private CompletableFuture<Step> probeThen(Supplier<CompletableFuture<Step>> then) {
        finding = Finding.NOT_DONE;
        return spec.probeIntervalMs != 0 ? ask(Step.PROBE, then) : then.get();
    }

    private CompletableFuture<Step> finish(@Nullable RuntimeException failure, byte @Nullable [] result, long ageMs) {
        ending = new Ending(failure, result, ageMs);
        return CompletableFuture.completedFuture(Step.END);
    }

    private CompletableFuture<Step> fail(RuntimeException failure) {
        return finish(failure, null, 0);
    }

    private CompletableFuture<Step> foundOr(Supplier<CompletableFuture<Step>> otherwise) {
        return finding == Finding.DONE ? finish(null, reported, 0) : otherwise.get();
    }

    /** Null unless the key's entry decides the call's result. */
    private @Nullable CompletableFuture<Step> replay() {
        Results.Entry entry = results.get(spec.key);
        if (entry == null) {
            return null;
        }
        boolean otherKind = entry.state() == Results.State.SCHEDULE
                || (entry.state() == Results.State.EVERY) != (spec.everyMs != 0);
        if (otherKind || spec.fingerprint != null && entry.fingerprint() != null
                && !spec.fingerprint.equals(entry.fingerprint())) {
            return fail(new MismatchException("\"" + spec.key + "\" was used for "
                    + (otherKind ? "another kind of work" : "a request with another fingerprint")));
        }
        if (entry.state() == Results.State.DONE) {
            listeners.report(new Event(Event.Kind.REPLAYED, Status.OK, "", List.of(spec.key), 0,
                    Duration.ofNanos(System.nanoTime() - began), Duration.ZERO));
        }
        boolean done = entry.state() == Results.State.DONE
                || entry.state() == Results.State.EVERY && entry.ageMs() < keepMs;
        return done ? finish(null, copy(entry.result()), entry.ageMs()) : null;
    }

    private static byte @Nullable [] copy(byte @Nullable [] bytes) {
        return bytes == null ? null : bytes.clone();
    }

    private CompletableFuture<Step> start() {
        CompletableFuture<Step> replayed = replay();
        if (replayed != null) {
            return replayed;
        }
        long waitMs = spec.everyMs != 0 ? 0 : spec.waitMs != null ? spec.waitMs : 30_000;
        Pending<Hold> started = locks.startAcquire(LockTable.specFor(spec.key, waitMs, spec.maxHoldMs, spec.label));
        wait = started;
        cancelled.thenRun(started.cancel());
        return awaitLock(started.result());
    }

    private CompletableFuture<Step> awaitLock(CompletableFuture<Hold> lock) {
        CompletableFuture<Boolean> waitEnded = lock.handle((granted, failure) -> true);
        if (spec.probeIntervalMs != 0) {
            Threads.schedule(spec.probeIntervalMs, () -> waitEnded.complete(false));
        }
        return waitEnded.thenComposeAsync(
                ended -> ended ? afterWait(lock) : probeThen(() -> foundOr(() -> awaitLock(lock))), Threads.CALLBACKS);
    }

    private CompletableFuture<Step> afterWait(CompletableFuture<Hold> lock) {
        CompletableFuture<Step> replayed = replay();
        if (replayed != null) {
            return replayed;
        }
        try {
            hold = Stages.join(lock);
        } catch (LockBusyException busy) {
            return probeThen(() -> foundOr(() -> fail(busy)));
        } catch (RuntimeException failure) {
            return fail(failure);
        }
        return probeThen(this::workUnlessFound);
    }

    private CompletableFuture<Step> workUnlessFound() {
        Results.Entry earlier = results.get(spec.key);
        if (finding == Finding.DONE) {
            results.put(spec.key, new Results.Entry(Results.State.DONE, null, reported), keepMs);
            return finish(null, reported, 0);
        }
        if (earlier != null && earlier.state() == Results.State.AT_MOST_ONCE) {
            return fail(new OutcomeUnknownException("an at-most-once run of \"" + spec.key
                    + "\" did not finish, and its outcome is unknown: forget the key to run it again"));
        }
        if (finding == Finding.CANNOT_TELL) {
            return fail(Errors.of(Status.FAILED, "the probe could not tell whether \"" + spec.key + "\" is done"));
        }
        Results.State state = spec.everyMs != 0 ? Results.State.EVERY
                : spec.atMostOnce ? Results.State.AT_MOST_ONCE : Results.State.RUNNING;
        Results.Entry marker = new Results.Entry(state, spec.fingerprint, new byte[0]);
        results.put(spec.key, marker, spec.everyMs != 0 ? keepMs : 0);
        return ask(Step.WORK, () -> afterWork(marker));
    }

    private CompletableFuture<Step> afterWork(Results.Entry marker) {
        // In the table's monitor, so that the lock cannot be lost between the check and the write.
        synchronized (locks) {
            boolean held = grant().isHeld();
            if (held && finding == Finding.DONE && spec.everyMs == 0) {
                results.put(spec.key, new Results.Entry(Results.State.DONE, spec.fingerprint, reported), keepMs);
            } else if (spec.atMostOnce && (!held || finding == Finding.CANNOT_TELL)) {
                if (results.get(spec.key) == marker) {
                    results.put(spec.key, marker, keepMs);
                }
            } else if (spec.everyMs == 0) {
                results.removeIfSame(spec.key, marker);
            }
            if (finding != Finding.DONE) {
                return fail(Errors.of(Status.FAILED, "the work failed"));
            }
            return held ? finish(null, reported, 0) : fail(new LockLostException(
                    "the lock on \"" + spec.key + "\" was lost during the work, so its result was not stored"));
        }
    }

    @Override
    public Grant grant() {
        return Objects.requireNonNull(hold);
    }

    @Override
    public void report(Finding found, byte @Nullable [] result) {
        finding = found;
        reported = result != null && result.length <= RESULT_MAX ? result.clone() : null;
    }

    @Override
    public void cancel() {
        cancelled.complete(null);
    }

    @Override
    public Ending end() {
        if (wait != null) {
            cancel();
            wait.cancel().run();
            wait.result().thenAccept(Hold::closeAsync);
        }
        return ending;
    }
}
