package org.onelock.internal;

import java.util.Locale;
import org.jspecify.annotations.Nullable;
import org.onelock.Status;
import org.onelock.internal.jni.NativeEngine;
import org.onelock.internal.jni.NativeLibrary;
import org.onelock.internal.memory.MemoryEngine;

/** Chooses the engine for a URL. */
public final class Engines {
    private Engines() {
    }

    /** A time of 0 is not set. */
    public static Engine open(@Nullable String url, long leaseMs, long timeoutMs) {
        String obstacle = NativeLibrary.load();
        if (obstacle == null) {
            return new NativeEngine(url, leaseMs, timeoutMs);
        }
        String chosen = url != null ? url : System.getenv("ONELOCK_STORE");
        if (chosen != null && chosen.strip().toLowerCase(Locale.ROOT).startsWith("memory:")) {
            return new MemoryEngine(chosen.strip(), leaseMs, timeoutMs);
        }
        // The URL is left out, because it may have a password.
        throw Errors.of(Status.UNSUPPORTED, "this store needs onelock's native library, but " + obstacle
                + ". Only memory:// works without it, and it locks only within one handle");
    }
}
