package org.onelock.spring;

import java.time.Duration;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.ConfigurationProperties;

/**
 * The properties under {@code onelock}.
 *
 * @param url URL of the store, such as redis://localhost, or memory:// in a test. By default, $ONELOCK_STORE.
 * @param lease How long a lock outlives a process that died. By default, the URL's, or 30 s.
 * @param timeout Limit on one request to the store. By default, the URL's, or 3 s.
 */
@ConfigurationProperties("onelock")
public record OnelockProperties(@Nullable String url, @Nullable Duration lease, @Nullable Duration timeout) {
    /** Leaves out the URL, which may have a password. */
    @Override
    public String toString() {
        return "OnelockProperties";
    }
}
