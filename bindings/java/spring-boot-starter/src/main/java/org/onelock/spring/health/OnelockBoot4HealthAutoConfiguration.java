package org.onelock.spring.health;

import org.onelock.Onelock;
import org.onelock.spring.OnelockAutoConfiguration;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnSingleCandidate;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.health.autoconfigure.contributor.ConditionalOnEnabledHealthIndicator;
import org.springframework.boot.health.contributor.Health;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.context.annotation.Bean;

/** Adds the health check on Spring Boot 4. Boot 3 and 4 have their health classes in different packages. */
@AutoConfiguration(after = OnelockAutoConfiguration.class)
@ConditionalOnClass(
        name = "org.springframework.boot.health.autoconfigure.contributor.ConditionalOnEnabledHealthIndicator")
@ConditionalOnSingleCandidate(Onelock.class)
@ConditionalOnEnabledHealthIndicator("onelock")
@EnableConfigurationProperties(OnelockHealthProperties.class)
public class OnelockBoot4HealthAutoConfiguration {
    @Bean
    @ConditionalOnMissingBean(name = {"onelockHealthIndicator", "onelockHealthContributor"})
    HealthIndicator onelockHealthIndicator(Onelock store, OnelockHealthProperties properties) {
        StoreProbe probe = new StoreProbe(store, properties.timeout());
        return () -> {
            StoreProbe.Result result = probe.check();
            return (result.up() ? Health.up() : Health.down()).withDetails(result.details()).build();
        };
    }
}
