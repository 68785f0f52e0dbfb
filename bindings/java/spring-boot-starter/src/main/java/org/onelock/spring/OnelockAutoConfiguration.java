package org.onelock.spring;

import org.onelock.Onelock;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.context.annotation.Bean;
import org.springframework.core.env.Environment;

/** Opens the store of {@code onelock.url}, unless the application has its own {@link Onelock} bean. */
@AutoConfiguration
@EnableConfigurationProperties(OnelockProperties.class)
public class OnelockAutoConfiguration {
    @Bean
    @ConditionalOnMissingBean
    Onelock onelock(OnelockProperties properties, Environment environment) {
        String url = properties.url() != null ? properties.url() : System.getenv("ONELOCK_STORE");
        return Stores.open(url, properties, environment);
    }
}
