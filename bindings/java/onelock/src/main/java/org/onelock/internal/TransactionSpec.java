package org.onelock.internal;

import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A locked transaction's settings. It is not changed once a request has it. */
public final class TransactionSpec implements Cloneable {
    /** The keys in UTF-8, each followed by a NUL. */
    public final byte[] joinedKeys;
    public long waitMs = 30_000;
    public long maxHoldMs;
    public long timeoutMs;
    public @Nullable String row;
    public int stripes;
    public @Nullable String stripeKey;
    public boolean insistOnRow;

    public TransactionSpec(String[] keys) {
        boolean hasKeys = Objects.requireNonNull(keys, "the keys are null").length > 0;
        joinedKeys = hasKeys ? Arguments.joinKeys(keys) : new byte[0];
    }

    public TransactionSpec copy() {
        try {
            return (TransactionSpec) clone();
        } catch (CloneNotSupportedException impossible) {
            throw new AssertionError(impossible);
        }
    }
}
