package org.onelock;

import java.time.Duration;
import java.time.ZoneId;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.onelock.internal.Arguments;
import org.onelock.internal.Engine;
import org.onelock.internal.Errors;
import org.onelock.internal.Loop;
import org.onelock.internal.Pending;
import org.onelock.internal.Schedule;
import org.onelock.internal.ScheduleSpec;
import org.onelock.internal.Threads;

/**
 * Describes a calendar schedule. Many hosts have the same one, and each scheduled time runs on one of them. The
 * request is immutable, so each setting returns a new one.
 */
public final class ScheduleRequest {
    private final Engine engine;
    private final ScheduleSpec spec;

    ScheduleRequest(Engine engine, ScheduleSpec spec) {
        this.engine = engine;
        this.spec = spec;
    }

    private ScheduleRequest with(Consumer<ScheduleSpec> change) {
        ScheduleSpec changed = spec.copy();
        change.accept(changed);
        return new ScheduleRequest(engine, changed);
    }

    /** A zone of the tz database, such as Europe/Berlin. The default is UTC. */
    public ScheduleRequest zone(ZoneId zone) {
        return with(s -> s.zone = Arguments.zone(zone));
    }

    /**
     * How often one scheduled time is tried, on all hosts together: 1 by default. With more, another host takes over
     * if a run fails or its host dies.
     */
    public ScheduleRequest attempts(int attempts) {
        if (attempts < 1) {
            throw new IllegalArgumentException("attempts must be at least 1, not " + attempts);
        }
        return with(s -> s.attempts = attempts);
    }

    /** For {@link #runIfDue}: the longest wait for the key. By default it waits until the next scheduled time. */
    public ScheduleRequest waitFor(Duration wait) {
        return with(s -> s.waitMs = Arguments.waitMs(wait));
    }

    /** A run's lock is lost this long after it began. */
    public ScheduleRequest maxHold(Duration limit) {
        return with(s -> s.maxHoldMs = Arguments.positiveMs(limit, "maxHold"));
    }

    /** Up to 128 bytes that are shown to whoever asks who holds the key. */
    public ScheduleRequest label(String label) {
        return with(s -> s.label = Arguments.label(label));
    }

    /**
     * Runs the work at each scheduled time that this host wins, on a new thread. After downtime it runs the latest
     * missed time once. A failed run is logged, and the schedule goes on.
     */
    public BackgroundTask start(ScheduledWork work) {
        Objects.requireNonNull(work, "the work is null");
        Schedule schedule = engine.newSchedule(spec);
        return BackgroundTask.start("onelock-schedule", new Loop(() -> {
            try (schedule) {
                while (true) {
                    Run run = schedule.startNext();
                    try {
                        perform(schedule, run, work);
                    } catch (Exception | Error failure) {
                        Errors.warn("the run of \"" + spec.key + "\" for " + run.scheduled() + " failed", failure);
                    }
                }
            }
        }, schedule::cancel));
    }

    /**
     * For code that another scheduler starts. The call belongs to the latest scheduled time that is at most 10 s
     * ahead. It runs the work on this thread, unless another caller has done that time.
     *
     * @return whether the work ran
     * @throws Exception whatever the work throws
     */
    public boolean runIfDue(ScheduledWork work) throws Exception {
        Objects.requireNonNull(work, "the work is null");
        try (Schedule schedule = engine.newSchedule(spec)) {
            CompletableFuture<@Nullable Run> due = CompletableFuture.supplyAsync(schedule::startDue, Threads.CALLBACKS);
            Run run = new Pending<>(due, schedule::cancel).await();
            if (run != null) {
                perform(schedule, run, work);
            }
            return run != null;
        }
    }

    private static void perform(Schedule schedule, Run run, ScheduledWork work) throws Exception {
        try {
            work.run(run, schedule.grant());
        } catch (Exception | Error failure) {
            try {
                schedule.finish(1, Errors.describe(failure));
            } catch (RuntimeException notRecorded) {
                failure.addSuppressed(notRecorded);
            }
            throw failure;
        }
        schedule.finish(0, "");
    }
}
