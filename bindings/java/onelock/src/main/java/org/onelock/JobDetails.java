package org.onelock;

import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Objects;

/**
 * A job with the parts that a listing leaves out.
 *
 * @param info what a listing has
 * @param key the key whose jobs run one at a time, or ""
 * @param payload its payload
 */
public record JobDetails(JobInfo info, String key, byte[] payload) {
    /** The payload, read as UTF-8. */
    public String payloadText() {
        return new String(payload, StandardCharsets.UTF_8);
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof JobDetails that && info.equals(that.info) && key.equals(that.key)
                && Arrays.equals(payload, that.payload);
    }

    @Override
    public int hashCode() {
        return Objects.hash(info, key, Arrays.hashCode(payload));
    }
}
