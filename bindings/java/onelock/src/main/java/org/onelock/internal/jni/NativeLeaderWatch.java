package org.onelock.internal.jni;

import java.lang.ref.Reference;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.onelock.KeyStatus;
import org.onelock.internal.Loop;

/** A call of onelock_watch_leader. */
final class NativeLeaderWatch {
    private final Consumer<KeyStatus> onChange;

    NativeLeaderWatch(Consumer<KeyStatus> onChange) {
        this.onChange = onChange;
    }

    Loop loop(NativeEngine engine, String key) {
        Canceller canceller = new Canceller();
        return new Loop(() -> {
            try {
                watch(engine.pointer(), ValueReader.encode(key), canceller.pointer());
            } finally {
                canceller.free();
                Reference.reachabilityFence(engine);
            }
        }, canceller::cancel);
    }

    /** Called from C. */
    private void receive(byte @Nullable [] values) {
        onChange.accept(Records.keyStatus(ValueReader.ofUpcall(values)));
    }

    private native void watch(long store, byte @Nullable [] key, long canceller);
}
