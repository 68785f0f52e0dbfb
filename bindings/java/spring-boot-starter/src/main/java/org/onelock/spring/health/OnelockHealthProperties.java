package org.onelock.spring.health;

import java.time.Duration;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * The properties under {@code onelock.health}.
 *
 * @param timeout How long the health check waits for the store.
 */
@ConfigurationProperties("onelock.health")
public record OnelockHealthProperties(@DefaultValue("2s") Duration timeout) {
    /** Checks the values. */
    public OnelockHealthProperties {
        if (timeout.isNegative() || timeout.isZero()) {
            throw new IllegalArgumentException("onelock.health.timeout must be more than 0, not " + timeout);
        }
    }
}
