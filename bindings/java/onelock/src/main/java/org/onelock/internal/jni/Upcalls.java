package org.onelock.internal.jni;

import java.nio.charset.StandardCharsets;
import org.onelock.Status;
import org.onelock.internal.Errors;

/** What native code calls, always on the Java thread that called it. */
final class Upcalls {
    private Upcalls() {
    }

    static Throwable exceptionFor(int status, byte[] message) {
        return Errors.of(Status.values()[status], new String(message, StandardCharsets.UTF_8));
    }

    static boolean isInterrupted() {
        return Thread.currentThread().isInterrupted();
    }
}
