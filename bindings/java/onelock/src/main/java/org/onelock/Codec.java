package org.onelock;

import java.nio.charset.StandardCharsets;
import java.util.Objects;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.onelock.internal.Arguments;

/** Converts a run-once result to the bytes that the store keeps, 512 KiB at most, and back. */
public interface Codec<T extends @Nullable Object> {
    /** If this throws, the work still counts as done, and its duplicates get {@link ResultNotKeptException}. */
    byte[] encode(T value) throws Exception;

    /** If this throws, the caller gets {@link ResultNotKeptException}. */
    T decode(byte[] bytes) throws Exception;

    /** A codec from two functions. */
    static <T extends @Nullable Object> Codec<T> of(Function<T, byte[]> encode, Function<byte[], T> decode) {
        Objects.requireNonNull(encode, "the encode function is null");
        Objects.requireNonNull(decode, "the decode function is null");
        return new Codec<>() {
            @Override
            public byte[] encode(T value) {
                return encode.apply(value);
            }

            @Override
            public T decode(byte[] bytes) {
                return decode.apply(bytes);
            }
        };
    }

    /** A codec that keeps a value as text: {@code Codec.text(UUID::toString, UUID::fromString)}, for example. */
    static <T extends @Nullable Object> Codec<T> text(Function<T, String> format, Function<String, T> parse) {
        return of(format.andThen(text -> Arguments.utf8(text, "result")),
                parse.compose(bytes -> new String(bytes, StandardCharsets.UTF_8)));
    }

    /** Keeps a string, which must not be null, as UTF-8. */
    static Codec<String> text() {
        return text(Function.identity(), Function.identity());
    }

    /** Keeps bytes as they are. */
    static Codec<byte[]> bytes() {
        return of(Function.identity(), Function.identity());
    }

    /** For work with no result. */
    static Codec<@Nullable Void> none() {
        return of(nothing -> new byte[0], bytes -> null);
    }
}
