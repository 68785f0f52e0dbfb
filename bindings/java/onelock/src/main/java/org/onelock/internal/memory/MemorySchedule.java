package org.onelock.internal.memory;

import java.time.Duration;
import java.time.Instant;
import java.time.ZoneId;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.onelock.Grant;
import org.onelock.Hold;
import org.onelock.LockBusyException;
import org.onelock.Run;
import org.onelock.internal.Schedule;
import org.onelock.internal.ScheduleSpec;

/** A schedule. */
final class MemorySchedule implements Schedule {
    private static final long EARLY_S = 10;
    private static final long RETRY_DELAY_MS = 1000;
    /** The wall clock is read this often, because it may be set, and a laptop may sleep. */
    private static final long LONGEST_SLEEP_MS = 1000;

    private final Results results;
    private final ScheduleSpec spec;
    private final Cron cron;
    private final Waits waits;
    private @Nullable Hold hold;
    private @Nullable Run current;
    private boolean lastRunFailed;

    MemorySchedule(LockTable locks, Results results, ScheduleSpec spec) {
        this.results = results;
        this.spec = spec;
        this.cron = new Cron(spec.cron, ZoneId.of(spec.zone));
        this.waits = new Waits(locks);
    }

    @Override
    public @Nullable Run startDue() {
        Instant now = Instant.now();
        Instant time = cron.latest(now.plusSeconds(EARLY_S));
        results.runsOf(spec.key).register(cron, time.minusMillis(1));
        return tryTime(time, spec.waitMs != null ? spec.waitMs : Duration.between(now, cron.next(time)).toMillis());
    }

    @Override
    public Run startNext() {
        waits.sleep(lastRunFailed ? RETRY_DELAY_MS : 0);
        while (true) {
            Instant now = Instant.now();
            Instant time = cron.latest(now);
            long untilNextMs = Duration.between(now, cron.next(now)).toMillis() + 1;
            try {
                boolean isDue = time.isAfter(results.runsOf(spec.key).register(cron, now));
                Run run = isDue ? tryTime(time, untilNextMs) : null;
                if (run != null) {
                    return run;
                }
                waits.sleep(Math.min(untilNextMs, LONGEST_SLEEP_MS));
            } catch (LockBusyException heldUntilTheNextTime) {
                continue;
            }
        }
    }

    private @Nullable Run tryTime(Instant time, long waitMs) {
        RunLog runs = results.runsOf(spec.key);
        if (runs.isSettled(time, spec.attempts)) {
            return null;
        }
        Hold granted = waits.acquire(LockTable.specFor(spec.key, waitMs, spec.maxHoldMs, spec.label));
        if (runs.isSettled(time, spec.attempts)) {
            granted.closeAsync();
            return null;
        }
        hold = granted;
        current = runs.begin(time);
        return current;
    }

    @Override
    public Grant grant() {
        return Objects.requireNonNull(hold);
    }

    @Override
    public void finish(int exitStatus, String message) {
        lastRunFailed = exitStatus != 0;
        try (Hold ending = Objects.requireNonNull(hold)) {
            Run.State state = !ending.isHeld() ? Run.State.INTERRUPTED
                    : lastRunFailed ? Run.State.FAILED : Run.State.SUCCEEDED;
            results.runsOf(spec.key)
                    .end(Objects.requireNonNull(current), state, ending.isHeld() ? exitStatus : -1, message);
        }
    }

    @Override
    public void cancel() {
        waits.cancel();
    }

    @Override
    public void close() {
        if (hold != null) {
            hold.closeAsync();
        }
    }
}
