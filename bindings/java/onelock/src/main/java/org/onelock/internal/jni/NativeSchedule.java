package org.onelock.internal.jni;

import java.lang.ref.Reference;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.onelock.Grant;
import org.onelock.Run;
import org.onelock.internal.Schedule;
import org.onelock.internal.ScheduleSpec;
import org.onelock.internal.Threads;

/** An onelock_schedule. */
final class NativeSchedule implements Schedule {
    private final NativeEngine engine;
    private final Canceller canceller = new Canceller();
    private final long schedule;
    private @Nullable NativeGrant grant;

    NativeSchedule(NativeEngine engine, ScheduleSpec spec) {
        this.engine = engine;
        try {
            schedule = create(engine.pointer(), ValueReader.encode(spec.key), ValueReader.encode(spec.cron),
                    ValueReader.encode(spec.zone), ValueReader.encode(spec.label), spec.attempts,
                    NativeOnceCall.waitOption(spec.waitMs), spec.maxHoldMs, canceller.pointer());
        } catch (RuntimeException failure) {
            canceller.free();
            throw failure;
        }
    }

    @Override
    public @Nullable Run startDue() {
        return start(true);
    }

    @Override
    public Run startNext() {
        return Objects.requireNonNull(start(false));
    }

    private @Nullable Run start(boolean onlyDue) {
        ValueReader in = new ValueReader(start(schedule, onlyDue));
        if (!in.hasMore()) {
            return null;
        }
        grant = new NativeGrant(in.number(), 1);
        return Records.run(in);
    }

    @Override
    public Grant grant() {
        return Objects.requireNonNull(grant);
    }

    private void endGrant() {
        if (grant != null) {
            grant.takePointer();
        }
    }

    @Override
    public void finish(int exitStatus, String message) {
        endGrant();
        Threads.runBlocking(() -> finish(schedule, exitStatus, ValueReader.encode(message)));
    }

    @Override
    public void cancel() {
        canceller.cancel();
    }

    @Override
    public void close() {
        endGrant();
        Threads.runBlocking(() -> free(schedule));
        canceller.free();
        Reference.reachabilityFence(engine);
    }

    private native long create(long store, byte @Nullable [] key, byte @Nullable [] cron, byte @Nullable [] zone,
            byte @Nullable [] label, int attempts, long waitMs, long maxHoldMs, long canceller);

    private native byte[] start(long schedule, boolean onlyDue);

    private native void finish(long schedule, int exitStatus, byte @Nullable [] message);

    private native void free(long schedule);
}
