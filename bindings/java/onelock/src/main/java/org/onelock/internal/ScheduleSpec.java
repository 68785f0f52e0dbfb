package org.onelock.internal;

import org.jspecify.annotations.Nullable;

/** A schedule's settings. It is not changed once a request has it. */
public final class ScheduleSpec {
    public final String key;
    public final String cron;
    public String zone = "UTC";
    public int attempts = 1;
    /** Null is not set, and 0 does not wait. */
    public @Nullable Long waitMs;
    public long maxHoldMs;
    public @Nullable String label;

    public ScheduleSpec(String key, String cron) {
        this.key = Arguments.key(key);
        this.cron = Arguments.text(cron, "cron expression", 512);
    }

    public ScheduleSpec copy() {
        ScheduleSpec copy = new ScheduleSpec(key, cron);
        copy.zone = zone;
        copy.attempts = attempts;
        copy.waitMs = waitMs;
        copy.maxHoldMs = maxHoldMs;
        copy.label = label;
        return copy;
    }
}
