package org.onelock.spring.shedlock;

import net.javacrumbs.shedlock.core.LockProvider;
import org.onelock.Onelock;
import org.onelock.spring.OnelockAutoConfiguration;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnSingleCandidate;
import org.springframework.context.annotation.Bean;

/** Adds a {@link OnelockLockProvider} if ShedLock is present, and the application has no provider of its own. */
@AutoConfiguration(after = OnelockAutoConfiguration.class)
@ConditionalOnClass(LockProvider.class)
@ConditionalOnSingleCandidate(Onelock.class)
public class OnelockShedLockAutoConfiguration {
    @Bean
    @ConditionalOnMissingBean(LockProvider.class)
    OnelockLockProvider onelockLockProvider(Onelock store) {
        return new OnelockLockProvider(store);
    }
}
