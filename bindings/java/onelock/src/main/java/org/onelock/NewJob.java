package org.onelock;

import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.onelock.internal.Arguments;

/** A job to add. It is immutable, so each setting returns a new one. */
public final class NewJob {
    private static final int PAYLOAD_MAX = 1 << 20;

    private final String type;
    private final byte[] payload;
    private final long delayMs;
    private final int priority;
    private final @Nullable String uniqueKey;
    private final @Nullable String key;
    private final int maxAttempts;
    private final long timeLimitMs;

    private NewJob(String type, byte[] payload, long delayMs, int priority, @Nullable String uniqueKey,
            @Nullable String key, int maxAttempts, long timeLimitMs) {
        this.type = type;
        this.payload = payload;
        this.delayMs = delayMs;
        this.priority = priority;
        this.uniqueKey = uniqueKey;
        this.key = key;
        this.maxAttempts = maxAttempts;
        this.timeLimitMs = timeLimitMs;
    }

    /** A job whose payload is the text in UTF-8. The type is 1 to 128 bytes, and the payload at most 1 MiB. */
    public static NewJob of(String type, String payload) {
        return of(type, Arguments.utf8(payload, "payload"));
    }

    /** A job with a copy of the payload. The type is 1 to 128 bytes, and the payload at most 1 MiB. */
    public static NewJob of(String type, byte[] payload) {
        Arguments.jobType(type);
        if (Objects.requireNonNull(payload, "the payload is null").length > PAYLOAD_MAX) {
            throw new IllegalArgumentException("the payload is too large: " + payload.length
                    + " bytes, and the limit is " + PAYLOAD_MAX + " (1 MiB)");
        }
        return new NewJob(type, payload.clone(), 0, 0, null, null, 0, 0);
    }

    /** The job is due this long after it is added, by the store's clock. */
    public NewJob withDelay(Duration delay) {
        long ms = Arguments.ms(delay, "the delay");
        return new NewJob(type, payload, ms, priority, uniqueKey, key, maxAttempts, timeLimitMs);
    }

    /** Among the due jobs of a type, the highest priority runs first. The default is 0. */
    public NewJob withPriority(int priority) {
        return new NewJob(type, payload, delayMs, priority, uniqueKey, key, maxAttempts, timeLimitMs);
    }

    /** While a job of this type with this unique key is waiting or running, no other is added. */
    public NewJob withUniqueKey(String uniqueKey) {
        return new NewJob(type, payload, delayMs, priority, Arguments.key(uniqueKey), key, maxAttempts, timeLimitMs);
    }

    /**
     * Jobs with the same key run one at a time, on all machines and whatever their types. It is unrelated to a lock
     * with the same key.
     */
    public NewJob withKey(String key) {
        return new NewJob(type, payload, delayMs, priority, uniqueKey, Arguments.key(key), maxAttempts, timeLimitMs);
    }

    /** Takes the place of the dispatcher's number of attempts. */
    public NewJob withMaxAttempts(int attempts) {
        if (attempts < 1) {
            throw new IllegalArgumentException("maxAttempts must be at least 1, not " + attempts);
        }
        return new NewJob(type, payload, delayMs, priority, uniqueKey, key, attempts, timeLimitMs);
    }

    /** Takes the place of the dispatcher's time limit for one attempt. */
    public NewJob withTimeLimit(Duration limit) {
        long ms = Arguments.positiveMs(limit, "the time limit");
        return new NewJob(type, payload, delayMs, priority, uniqueKey, key, maxAttempts, ms);
    }

    /** The type, which chooses the handler. */
    public String type() {
        return type;
    }

    /** A copy of the payload. */
    public byte[] payload() {
        return payload.clone();
    }

    /** Zero if the job is due at once. */
    public Duration delay() {
        return Duration.ofMillis(delayMs);
    }

    /** See {@link #withPriority}. */
    public int priority() {
        return priority;
    }

    /** See {@link #withUniqueKey}. */
    public Optional<String> uniqueKey() {
        return Optional.ofNullable(uniqueKey);
    }

    /** See {@link #withKey}. */
    public Optional<String> key() {
        return Optional.ofNullable(key);
    }

    /** 0 if the dispatcher's applies. */
    public int maxAttempts() {
        return maxAttempts;
    }

    /** Zero if the dispatcher's applies. */
    public Duration timeLimit() {
        return Duration.ofMillis(timeLimitMs);
    }

    @Override
    public String toString() {
        return "NewJob[" + type + ", " + payload.length + " bytes]";
    }
}
