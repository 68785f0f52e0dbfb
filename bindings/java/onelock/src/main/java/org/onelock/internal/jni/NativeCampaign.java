package org.onelock.internal.jni;

import java.lang.ref.Reference;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.onelock.LeaderListener;
import org.onelock.OnelockException;
import org.onelock.internal.Loop;

/** A call of onelock_campaign. */
final class NativeCampaign {
    private final LeaderListener listener;
    private @Nullable NativeGrant grant;

    NativeCampaign(LeaderListener listener) {
        this.listener = listener;
    }

    Loop loop(NativeEngine engine, String key, String label) {
        Canceller canceller = new Canceller();
        return new Loop(() -> {
            try {
                campaign(engine.pointer(), ValueReader.encode(key), ValueReader.encode(label), canceller.pointer());
            } finally {
                canceller.free();
                Reference.reachabilityFence(engine);
            }
        }, canceller::cancel);
    }

    /** Called from C, with the lock after an election, or else with 0 and the reason for the term's end. */
    private void receive(byte @Nullable [] values) {
        NativeGrant ending = grant;
        grant = null;
        try {
            ValueReader in = ValueReader.ofUpcall(values);
            long lock = in.number();
            if (lock != 0) {
                grant = new NativeGrant(lock, 1);
                listener.elected(grant);
            } else if (ending != null) {
                listener.deposed((OnelockException) Objects.requireNonNull(in.error()));
            }
        } finally {
            if (ending != null) {
                ending.takePointer();
            }
        }
    }

    private native void campaign(long store, byte @Nullable [] key, byte @Nullable [] label, long canceller);
}
