package org.onelock.internal.jni;

import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import org.onelock.Checkup;
import org.onelock.Event;
import org.onelock.History;
import org.onelock.KeyStatus;
import org.onelock.Run;
import org.onelock.Status;

/** Reads the public records, in the order that the native code writes their members. */
final class Records {
    private Records() {
    }

    static KeyStatus keyStatus(ValueReader in) {
        String key = in.text();
        boolean held = in.flag();
        boolean foreign = in.flag();
        KeyStatus.Claim holder = claim(in);
        return new KeyStatus(key, held, foreign, held ? holder : null, in.number(), in.duration(), in.flag(),
                in.integer(), in.integer(), in.integer(), in.list(Records::claim), in.list(Records::claim));
    }

    private static KeyStatus.Claim claim(ValueReader in) {
        return new KeyStatus.Claim(in.text(), in.number(), in.text(), in.instant());
    }

    static Checkup checkup(ValueReader in) {
        return new Checkup(in.text(), Duration.ofMillis(in.number()), in.text(), settings(in),
                in.list(ValueReader::text), in.list(ValueReader::text), in.flag());
    }

    private static Map<String, String> settings(ValueReader in) {
        Map<String, String> settings = new LinkedHashMap<>();
        for (long left = in.number(); left > 0; left--) {
            settings.put(in.text(), in.text());
        }
        return Collections.unmodifiableMap(settings);
    }

    static Event event(ValueReader in) {
        return new Event(Event.Kind.values()[in.integer() - 1], Status.values()[in.integer()], in.text(),
                in.list(ValueReader::text), in.number(), Duration.ofNanos(in.number() * 1000),
                Duration.ofNanos(in.number() * 1000));
    }

    static History history(ValueReader in) {
        return new History(in.text(), in.text(), in.text(), in.instant(), in.instant(), missed(in),
                in.list(Records::run));
    }

    static Run run(ValueReader in) {
        return new Run(Run.State.values()[in.integer() - 1], Instant.ofEpochMilli(in.number()),
                Instant.ofEpochMilli(in.number()), in.duration(), in.integer(), in.integer(), in.text(), in.number(),
                in.text(), missed(in));
    }

    private static History.Missed missed(ValueReader in) {
        return new History.Missed(in.number(), in.instant(), in.instant());
    }
}
