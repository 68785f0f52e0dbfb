package org.onelock.spring;

import java.io.IOException;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.onelock.Codec;
import org.onelock.ResultNotKeptException;

/** Converts one call's result to JSON and back. No result is kept as no bytes, as in the other languages. */
final class ResultCodec implements Codec<@Nullable Object> {
    private static final Log LOG = LogFactory.getLog(RunOnce.class);
    /** The sites whose first result has been read back. */
    private static final Set<String> VERIFIED = ConcurrentHashMap.newKeySet();

    private final ResultType type;
    private final @Nullable Json json;
    private final String site;
    private volatile byte @Nullable [] captured;
    private volatile @Nullable Throwable captureFailure;

    ResultCodec(ResultType type, Supplier<Json> json, String site) {
        this.type = type;
        this.json = type.isVoid() ? null : json.get();
        this.site = site;
    }

    /** Encodes the value now, for the store to take later. It does not throw, because the work is done. */
    void capture(@Nullable Object result) {
        Object value = result instanceof Optional<?> optional ? optional.orElse(null) : result;
        try {
            captured = json == null ? new byte[0] : json.write(value, type.valueType());
        } catch (IOException | RuntimeException | Error failure) {
            captureFailure = failure;
            return;
        }
        // Otherwise the first duplicate, which may be rare, would be the first sign of the mistake.
        if (value != null && VERIFIED.add(site)) {
            Throwable failure = Futures.failureOf(() -> copyOf(this));
            if (failure != null) {
                LOG.warn("Duplicates of " + site + " will fail, because its result cannot be read from JSON", failure);
            }
        }
    }

    /** Returns what {@link #capture} has encoded. */
    @Override
    public byte[] encode(@Nullable Object value) throws IOException {
        byte[] bytes = captured;
        if (bytes == null) {
            throw new IOException("the result of " + site + " cannot be written as JSON", captureFailure);
        }
        return bytes;
    }

    @Override
    public @Nullable Object decode(byte[] bytes) throws IOException {
        Object value = json == null || bytes.length == 0 ? null : json.read(bytes, type.valueType());
        if (value == null && json != null && type.valueType() instanceof Class<?> raw && raw.isPrimitive()) {
            throw new IOException("it is empty, and not of type " + raw);
        }
        return type.optional() ? Optional.ofNullable(value) : value;
    }

    /** What a duplicate would get for the result that the other codec has captured. */
    @Nullable Object copyOf(ResultCodec other) {
        try {
            return decode(other.encode(null));
        } catch (IOException | RuntimeException failure) {
            throw new ResultNotKeptException(other.site + " is done, but its result is not kept: " + failure, failure);
        }
    }
}
