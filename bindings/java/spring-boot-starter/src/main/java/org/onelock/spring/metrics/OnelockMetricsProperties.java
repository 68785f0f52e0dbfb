package org.onelock.spring.metrics;

import java.time.Duration;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * The properties under {@code onelock.metrics}.
 *
 * @param jobsInterval Time between reads of the whole job table, for its gauges. 0 turns those gauges off.
 */
@ConfigurationProperties("onelock.metrics")
public record OnelockMetricsProperties(@DefaultValue("1m") Duration jobsInterval) {
    /** Checks the values. */
    public OnelockMetricsProperties {
        if (!jobsInterval.isZero() && jobsInterval.toMillis() < 100) {
            throw new IllegalArgumentException("onelock.metrics.jobs-interval must be 0, or at least 100ms, not "
                    + jobsInterval.toMillis() + "ms");
        }
    }
}
