package org.onelock;

import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.Instant;

/** One attempt of a job, as its handler gets it. Any thread may use it, also after the handler has returned. */
public interface Job {
    /** It is the same in every attempt, so it can be the key for {@link Onelock#once(String)}. */
    long id();

    /** Its type, without the URL's prefix. */
    String type();

    /** A copy of the payload. */
    byte[] payload();

    /** The payload, read as UTF-8. */
    default String payloadText() {
        return new String(payload(), StandardCharsets.UTF_8);
    }

    /** From 1. */
    int attempt();

    /** The key whose jobs run one at a time, or "". */
    String key();

    /** When it was added, by the store's clock. */
    Instant added();

    /**
     * True once the claim has been lost, the job has been cancelled, the time limit or the grace period is over, or
     * the handler has returned. It does no I/O. A handler that should stop is also interrupted.
     */
    boolean shouldStop();

    /** How long the claim lasts if no renewal succeeds. */
    Duration remaining();
}
