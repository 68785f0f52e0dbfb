package org.onelock.internal.memory;

import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.onelock.History;
import org.onelock.Run;

/** One schedule's last runs. */
final class RunLog {
    private static final int RUNS_MAX = 20;
    private static final int MISSED_MAX = 100_000;

    private final String key;
    /** The newest first. */
    private final Deque<Run> runs = new ArrayDeque<>();
    private @Nullable Cron cron;
    /** Only later times belong to the current expression. */
    private Instant since = Instant.EPOCH;
    private @Nullable Instant lastSuccess;

    RunLog(String key) {
        this.key = key;
    }

    synchronized boolean isRegistered() {
        return cron != null;
    }

    /** Returns the moment from which the expression has applied. */
    synchronized Instant register(Cron own, Instant from) {
        if (cron == null || !cron.expression.equals(own.expression) || !cron.zone.equals(own.zone)) {
            cron = own;
            since = from;
        }
        return since;
    }

    private int attemptsUsed(Instant time) {
        return runs.stream().filter(run -> run.scheduled().equals(time)).mapToInt(Run::attempt).max().orElse(0);
    }

    /** Whether that time needs no further run. */
    synchronized boolean isSettled(Instant time, int attempts) {
        return attemptsUsed(time) >= attempts || runs.stream().anyMatch(run -> run.scheduled().isAfter(time)
                || run.scheduled().equals(time) && run.state() == Run.State.SUCCEEDED);
    }

    synchronized Run begin(Instant time) {
        Run newest = runs.peekFirst();
        if (newest != null && newest.state() == Run.State.RUNNING) {
            end(newest, Run.State.INTERRUPTED, -1, "");
        }
        Run run = new Run(Run.State.RUNNING, time, Instant.now(), null, -1, attemptsUsed(time) + 1, "",
                ProcessHandle.current().pid(), "", missedUntil(time.minusMillis(1)));
        runs.addFirst(run);
        if (runs.size() > RUNS_MAX) {
            runs.removeLast();
        }
        return run;
    }

    /** Does nothing if a later run has begun. */
    synchronized void end(Run run, Run.State state, int exitStatus, String message) {
        if (runs.peekFirst() != run) {
            return;
        }
        Instant now = Instant.now();
        runs.removeFirst();
        runs.addFirst(new Run(state, run.scheduled(), run.started(),
                state == Run.State.INTERRUPTED ? null : Duration.between(run.started(), now), exitStatus,
                run.attempt(), run.host(), run.pid(), message.substring(Math.max(message.length() - 1024, 0)),
                run.missedBefore()));
        lastSuccess = state == Run.State.SUCCEEDED ? now : lastSuccess;
    }

    private History.Missed missedUntil(Instant until) {
        Cron times = Objects.requireNonNull(cron);
        Instant covered = runs.isEmpty() || runs.getFirst().scheduled().isBefore(since) ? since
                : runs.getFirst().scheduled();
        List<Instant> missed = Stream.iterate(times.next(covered), time -> !time.isAfter(until), times::next)
                .limit(MISSED_MAX).toList();
        return missed.isEmpty() ? new History.Missed(0, null, null)
                : new History.Missed(missed.size(), missed.get(0), missed.get(missed.size() - 1));
    }

    synchronized History history() {
        Cron times = Objects.requireNonNull(cron);
        Instant now = Instant.now();
        return new History(key, times.expression, times.zone.getId(), times.next(now), lastSuccess,
                missedUntil(now.minusSeconds(60)), List.copyOf(runs));
    }
}
