package org.onelock.spring.metrics;

import io.micrometer.core.instrument.MeterRegistry;
import org.onelock.Jobs;
import org.onelock.Onelock;
import org.onelock.spring.OnelockAutoConfiguration;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnSingleCandidate;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Lazy;

/** Adds the meters for locks, outages and jobs, if the application has a {@link MeterRegistry}. */
@AutoConfiguration(after = OnelockAutoConfiguration.class, afterName = {
    "org.springframework.boot.actuate.autoconfigure.metrics.CompositeMeterRegistryAutoConfiguration",
    "org.springframework.boot.micrometer.metrics.autoconfigure.CompositeMeterRegistryAutoConfiguration"})
@ConditionalOnClass(MeterRegistry.class)
@ConditionalOnBean(MeterRegistry.class)
@ConditionalOnSingleCandidate(Onelock.class)
@EnableConfigurationProperties(OnelockMetricsProperties.class)
public class OnelockMetricsAutoConfiguration {
    /** No bean depends on this one, so with lazy initialization it would never be made. */
    @Bean
    @Lazy(false)
    StoreMeters onelockStoreMeters(Onelock store, MeterRegistry registry) {
        return new StoreMeters(store, registry);
    }

    @Bean
    AnnotationMeters onelockAnnotationMeters(MeterRegistry registry) {
        return new AnnotationMeters(registry);
    }

    @Bean
    DispatcherMeters onelockDispatcherMeters(MeterRegistry registry) {
        return new DispatcherMeters(registry);
    }

    @Bean
    QueueMeters onelockQueueMeters(ObjectProvider<Jobs> jobs, MeterRegistry registry,
            OnelockMetricsProperties properties) {
        return new QueueMeters(() -> jobs.getObject().counts(), registry, properties.jobsInterval());
    }
}
