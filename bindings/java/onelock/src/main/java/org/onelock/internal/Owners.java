package org.onelock.internal;

import java.nio.charset.StandardCharsets;
import java.util.concurrent.atomic.AtomicLong;

/** The names of owners. The C library's default owner is the carrier thread, so Java always gives a name. */
public final class Owners {
    private static final AtomicLong COUNT = new AtomicLong();
    private static final ThreadLocal<byte[]> OF_THREAD = ThreadLocal.withInitial(Owners::unique);

    private Owners() {
    }

    public static byte[] unique() {
        return ("#" + COUNT.incrementAndGet()).getBytes(StandardCharsets.UTF_8);
    }

    public static byte[] ofThisThread() {
        return OF_THREAD.get();
    }

    /** Its first byte keeps it apart from the generated names. */
    public static byte[] named(String name) {
        if (Arguments.text(name, "owner's name", Arguments.LABEL_MAX - 1).isEmpty()) {
            throw new IllegalArgumentException("the owner's name is empty");
        }
        return ("=" + name).getBytes(StandardCharsets.UTF_8);
    }
}
