package org.onelock.spring;

import org.onelock.Onelock;
import org.springframework.aop.config.AopConfigUtils;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.beans.factory.support.BeanDefinitionRegistryPostProcessor;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.ImportBeanDefinitionRegistrar;
import org.springframework.context.annotation.Role;
import org.springframework.core.env.Environment;
import org.springframework.core.type.AnnotationMetadata;
import org.springframework.util.function.SingletonSupplier;

/** The beans behind {@link WithLock} and {@link RunOnce}. Those that Spring needs before all others are static. */
@Configuration(proxyBeanMethods = false)
@Import(AnnotationConfiguration.ProxyCreatorRegistrar.class)
class AnnotationConfiguration {
    private static final String BODY_ADVISOR = "onelockMethodBodyAdvisor";

    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static AnnotatedMethods onelockAnnotatedMethods(Environment environment, ConfigurableListableBeanFactory beans) {
        return new AnnotatedMethods(new AnnotationText(environment, new Expressions(beans)));
    }

    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static StartupCheck onelockStartupCheck(AnnotatedMethods methods, ConfigurableListableBeanFactory beans) {
        return new StartupCheck(methods, beans);
    }

    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static AnnotationAdvisor onelockWithLockAdvisor(AnnotatedMethods methods, ConfigurableListableBeanFactory beans) {
        return new AnnotationAdvisor(WithLock.class, methods, beans);
    }

    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static AnnotationAdvisor onelockRunOnceAdvisor(AnnotatedMethods methods, ConfigurableListableBeanFactory beans) {
        return new AnnotationAdvisor(RunOnce.class, methods, beans);
    }

    /** The transaction advice has the last order by default. Of two advisors with one order, the later is inside. */
    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static BeanDefinitionRegistryPostProcessor onelockMethodBodyAdvisorRegistrar() {
        return registry -> {
            // Spring's ahead-of-time processing keeps the definition.
            if (registry.containsBeanDefinition(BODY_ADVISOR)) {
                return;
            }
            RootBeanDefinition advisor = new RootBeanDefinition(MethodBodyAdvisor.class);
            advisor.setAutowireMode(RootBeanDefinition.AUTOWIRE_CONSTRUCTOR);
            advisor.setRole(BeanDefinition.ROLE_INFRASTRUCTURE);
            registry.registerBeanDefinition(BODY_ADVISOR, advisor);
        };
    }

    @Bean
    Services onelockServices(Onelock store, OnelockProperties properties, ObjectProvider<OnelockObserver> observers,
            ConfigurableListableBeanFactory beans) {
        return new Services(store, properties, new Observers(observers), SingletonSupplier.of(() -> Json.find(beans)),
                new EarlyReads(properties.readBeforeLock()));
    }

    @Bean
    Locks onelockLocks(Services services) {
        return new Locks(services);
    }

    /** Turns proxies on, even if nothing else in the application does. */
    static final class ProxyCreatorRegistrar implements ImportBeanDefinitionRegistrar {
        @Override
        public void registerBeanDefinitions(AnnotationMetadata metadata, BeanDefinitionRegistry registry) {
            AopConfigUtils.registerAutoProxyCreatorIfNecessary(registry);
        }
    }
}
