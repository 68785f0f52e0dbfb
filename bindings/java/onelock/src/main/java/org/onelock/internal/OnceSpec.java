package org.onelock.internal;

import org.jspecify.annotations.Nullable;

/** A run-once call's settings. A time of 0 is not set. It is not changed once a request has it. */
public final class OnceSpec {
    public final String key;
    /** Null is not set, and 0 does not wait. */
    public @Nullable Long waitMs;
    public long keepMs;
    public long maxHoldMs;
    public @Nullable String label;
    public @Nullable String fingerprint;
    public boolean atMostOnce;
    /** Set if there is a probe. */
    public long probeIntervalMs;
    public long everyMs;

    public OnceSpec(String key) {
        this.key = Arguments.key(key);
    }

    public OnceSpec copy() {
        OnceSpec copy = new OnceSpec(key);
        copy.waitMs = waitMs;
        copy.keepMs = keepMs;
        copy.maxHoldMs = maxHoldMs;
        copy.label = label;
        copy.fingerprint = fingerprint;
        copy.atMostOnce = atMostOnce;
        copy.probeIntervalMs = probeIntervalMs;
        copy.everyMs = everyMs;
        return copy;
    }

    public void check() {
        if (everyMs != 0
                && (waitMs != null || keepMs != 0 || fingerprint != null || atMostOnce || probeIntervalMs != 0)) {
            throw new IllegalArgumentException(
                    "every cannot be combined with a wait, keep, fingerprint, atMostOnce or probe");
        }
    }
}
