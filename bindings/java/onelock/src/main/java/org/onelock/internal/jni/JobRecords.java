package org.onelock.internal.jni;

import java.time.Duration;
import java.time.Instant;
import java.util.Objects;
import org.onelock.DispatchEvent;
import org.onelock.JobCounts;
import org.onelock.JobDetails;
import org.onelock.JobInfo;
import org.onelock.JobState;

/** Reads the public records about jobs, in the order that the native code writes their members. */
final class JobRecords {
    private static final byte[] NO_PAYLOAD = {};

    private JobRecords() {
    }

    static JobCounts counts(ValueReader in) {
        return new JobCounts(in.text(), in.flag(), in.number(), in.number(), in.number(), in.number(), in.number(),
                in.number(), Duration.ofMillis(in.number()));
    }

    static JobDetails job(ValueReader in) {
        JobInfo info = new JobInfo(in.number(), in.text(), JobState.values()[in.integer() - 1], in.integer(),
                in.integer(), Instant.ofEpochMilli(in.number()), Instant.ofEpochMilli(in.number()), in.text(),
                in.text());
        return new JobDetails(info, in.text(), Objects.requireNonNullElse(in.bytes(), NO_PAYLOAD));
    }

    static DispatchEvent event(ValueReader in) {
        DispatchEvent.Kind kind = DispatchEvent.Kind.values()[in.integer() - 1];
        String type = in.text();
        return new DispatchEvent(
                kind, type.isEmpty() ? null : type, in.number(), in.text(), Duration.ofNanos(in.number() * 1000));
    }
}
