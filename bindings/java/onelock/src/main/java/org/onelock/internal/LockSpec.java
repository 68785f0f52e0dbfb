package org.onelock.internal;

import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.onelock.LockLostException;

/** A lock's settings. It is not changed once a request has it. */
public final class LockSpec implements Cloneable {
    public final List<String> keys;
    /** The keys in UTF-8, each followed by a NUL. */
    public final byte[] joinedKeys;
    public long waitMs = 30_000;
    public boolean hasWait;
    public long maxHoldMs;
    public long minHoldMs;
    public @Nullable String label;
    public boolean shared;
    public int permits;
    public boolean reentrant;
    public byte @Nullable [] owner;
    public @Nullable Consumer<LockLostException> onLost;

    public LockSpec(Collection<String> keys) {
        String[] copy = Objects.requireNonNull(keys, "the keys are null").toArray(new String[0]);
        this.joinedKeys = Arguments.joinKeys(copy);
        this.keys = List.of(copy);
    }

    public LockSpec copy() {
        try {
            return (LockSpec) clone();
        } catch (CloneNotSupportedException impossible) {
            throw new AssertionError(impossible);
        }
    }

    public void setWait(long ms) {
        waitMs = ms;
        hasWait = true;
    }

    public void check() {
        if (shared && permits != 0) {
            throw new IllegalArgumentException("a hold is shared or has permits, not both");
        }
        if (maxHoldMs != 0 && minHoldMs > maxHoldMs) {
            throw new IllegalArgumentException("minHold is longer than maxHold");
        }
    }
}
