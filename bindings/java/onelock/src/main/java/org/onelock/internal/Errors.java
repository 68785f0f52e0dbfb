package org.onelock.internal;

import java.lang.System.Logger.Level;
import java.util.Objects;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Future;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.onelock.CancelledException;
import org.onelock.LockBusyException;
import org.onelock.LockLostException;
import org.onelock.MismatchException;
import org.onelock.OnelockException;
import org.onelock.OutcomeUnknownException;
import org.onelock.Status;
import org.onelock.StoreUnavailableException;

/** Makes exceptions, and logs those that have no caller. */
public final class Errors {
    private Errors() {
    }

    public static RuntimeException of(Status status, String message) {
        return switch (status) {
            case INVALID -> new IllegalArgumentException(message);
            case BUSY -> new LockBusyException(message);
            case LOST -> new LockLostException(message);
            case CANCELLED -> new CancelledException(message);
            case UNAVAILABLE -> new StoreUnavailableException(message);
            case UNKNOWN -> new OutcomeUnknownException(message);
            case MISMATCH -> new MismatchException(message);
            default -> new OnelockException(status, message, null);
        };
    }

    public static CancelledException interrupted() {
        return new CancelledException("the thread was interrupted");
    }

    /** For a grant that is used after its release. */
    public static LockLostException released() {
        return new LockLostException("the lock has been released");
    }

    /** A blocking form would release the lock, or record the work, before such a result is complete. */
    public static <T extends @Nullable Object> T refuseUnfinished(T result) {
        if (result instanceof Future<?> || result instanceof CompletionStage<?>) {
            throw new IllegalArgumentException(
                    "the work returned a future, which goes on without the lock: use callAsync");
        }
        return result;
    }

    /** The exception, and its first causes. There is a limit, because causes can form a cycle. */
    public static Stream<Throwable> causes(Throwable failure) {
        return Stream.iterate(failure, Objects::nonNull, Throwable::getCause).limit(10);
    }

    /** The exception and its causes, as text that C can keep. */
    public static String describe(Throwable failure) {
        return causes(failure).map(Throwable::toString).collect(Collectors.joining("; caused by "))
                .replace('\0', ' ');
    }

    public static void warn(String message, @Nullable Throwable failure) {
        System.getLogger("org.onelock").log(Level.WARNING, message, failure);
    }

    /** Runs an application's listener, whose failure must not stop the caller. */
    public static <T> void tell(Consumer<T> listener, T value) {
        try {
            listener.accept(value);
        } catch (RuntimeException | Error failure) {
            warn("a listener failed", failure);
        }
    }
}
