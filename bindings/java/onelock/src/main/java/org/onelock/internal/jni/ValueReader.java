package org.onelock.internal.jni;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.onelock.Status;
import org.onelock.internal.Errors;

/** Reads what a `writer` of native/support.h wrote. */
final class ValueReader {
    private final ByteBuffer buffer;

    ValueReader(byte[] values) {
        buffer = ByteBuffer.wrap(values).order(ByteOrder.nativeOrder());
    }

    /** An upcall gets null if there was no memory for its values. */
    static ValueReader ofUpcall(byte @Nullable [] values) {
        if (values == null) {
            throw Errors.of(Status.EXHAUSTED, "out of memory");
        }
        return new ValueReader(values);
    }

    /** The other direction: text that was checked, for a native method. */
    static byte @Nullable [] encode(@Nullable String text) {
        return text == null ? null : text.getBytes(StandardCharsets.UTF_8);
    }

    boolean hasMore() {
        return buffer.hasRemaining();
    }

    long number() {
        return buffer.getLong();
    }

    int integer() {
        return (int) Math.min(number(), Integer.MAX_VALUE);
    }

    boolean flag() {
        return number() != 0;
    }

    byte @Nullable [] bytes() {
        int size = integer();
        if (size < 0) {
            return null;
        }
        byte[] bytes = new byte[size];
        buffer.get(bytes);
        return bytes;
    }

    /** NULL is read as "". */
    String text() {
        byte[] bytes = bytes();
        return bytes == null ? "" : new String(bytes, StandardCharsets.UTF_8);
    }

    /** Unix time in milliseconds; null unless it is above 0. */
    @Nullable Instant instant() {
        long ms = number();
        return ms > 0 ? Instant.ofEpochMilli(ms) : null;
    }

    /** Milliseconds; null if negative. */
    @Nullable Duration duration() {
        long ms = number();
        return ms >= 0 ? Duration.ofMillis(ms) : null;
    }

    /** Null for a success. */
    @Nullable RuntimeException error() {
        Status status = Status.values()[integer()];
        String message = text();
        return status == Status.OK ? null : Errors.of(status, message);
    }

    /** A count, and then that many items. */
    <T> List<T> list(Function<ValueReader, T> item) {
        List<T> items = new ArrayList<>();
        for (long left = number(); left > 0; left--) {
            items.add(item.apply(this));
        }
        return List.copyOf(items);
    }

    /** Items until the end. */
    <T> List<T> rest(Function<ValueReader, T> item) {
        List<T> items = new ArrayList<>();
        while (hasMore()) {
            items.add(item.apply(this));
        }
        return List.copyOf(items);
    }
}
