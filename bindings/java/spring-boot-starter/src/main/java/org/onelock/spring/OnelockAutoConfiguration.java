package org.onelock.spring;

import org.onelock.Onelock;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.core.env.Environment;

/** Turns the annotations on, and opens {@code onelock.url} unless the application has an {@link Onelock} bean. */
@AutoConfiguration
@EnableConfigurationProperties(OnelockProperties.class)
@Import({AnnotationConfiguration.class, JobsConfiguration.class})
public class OnelockAutoConfiguration {
    @Bean
    @ConditionalOnMissingBean
    Onelock onelock(OnelockProperties properties, Environment environment) {
        String url = properties.url() != null ? properties.url() : System.getenv("ONELOCK_STORE");
        return Stores.open(url, properties, environment);
    }
}
