package org.onelock.spring;

import javax.sql.DataSource;
import org.onelock.Jobs;
import org.onelock.Onelock;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.env.Environment;
import org.springframework.jdbc.datasource.DataSourceUtils;
import org.springframework.util.StringUtils;

/** The beans for jobs. */
@Configuration(proxyBeanMethods = false)
class JobsConfiguration {
    /** The store of the jobs. It is not an {@link Onelock} bean, so that injecting one stays unambiguous. */
    record JobStore(Onelock store, boolean separate) implements AutoCloseable {
        @Override
        public void close() {
            if (separate) {
                store.close();
            }
        }
    }

    @Bean
    JobStore onelockJobStore(Onelock store, OnelockProperties properties, Environment environment) {
        String url = properties.jobs().url();
        return StringUtils.hasText(url) ? new JobStore(Stores.open(url, properties, environment), true)
                : new JobStore(store, false);
    }

    @Bean
    @ConditionalOnMissingBean
    Jobs onelockJobs(JobStore jobStore) {
        return jobStore.store().jobs();
    }

    @Bean
    JobDispatch onelockJobDispatch(JobStore jobStore, Services services, ConfigurableListableBeanFactory beans,
            Environment environment) {
        return new JobDispatch(jobStore.store(), services, beans, environment);
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(DataSourceUtils.class)
    static class Jdbc {
        @Bean
        TransactionalJobs onelockTransactionalJobs(Jobs jobs, ObjectProvider<DataSource> dataSources,
                Services services) {
            return new TransactionalJobs(jobs, dataSources, services.json());
        }
    }
}
