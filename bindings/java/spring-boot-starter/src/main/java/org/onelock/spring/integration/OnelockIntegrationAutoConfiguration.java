package org.onelock.spring.integration;

import org.onelock.Onelock;
import org.onelock.spring.OnelockAutoConfiguration;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnSingleCandidate;
import org.springframework.context.annotation.Bean;
import org.springframework.integration.support.locks.LockRegistry;

/** Adds a {@link OnelockLockRegistry} if Spring Integration is present, and the application has no registry. */
@AutoConfiguration(after = OnelockAutoConfiguration.class)
@ConditionalOnClass(LockRegistry.class)
@ConditionalOnSingleCandidate(Onelock.class)
public class OnelockIntegrationAutoConfiguration {
    @Bean
    @ConditionalOnMissingBean(LockRegistry.class)
    OnelockLockRegistry onelockLockRegistry(Onelock store) {
        return new OnelockLockRegistry(store);
    }
}
