package org.onelock.spring;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import org.onelock.Onelock;
import org.springframework.aop.framework.AopInfrastructureBean;
import org.springframework.beans.factory.FactoryBean;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.core.PriorityOrdered;

/** Checks each annotated bean at start-up, and makes the store outlive it. */
final class StartupCheck implements BeanPostProcessor, PriorityOrdered, SmartInitializingSingleton {
    private final AnnotatedMethods methods;
    private final ConfigurableListableBeanFactory beans;
    /** The annotated beans that have been made, with their classes from before any proxy. */
    private final Map<String, Class<?>> made = new ConcurrentHashMap<>();

    StartupCheck(AnnotatedMethods methods, ConfigurableListableBeanFactory beans) {
        this.methods = methods;
        this.beans = beans;
    }

    /** First, to see each bean before it is proxied, and also the beans that other post-processors depend on. */
    @Override
    public int getOrder() {
        return HIGHEST_PRECEDENCE;
    }

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        if (Transactions.PRESENT) {
            CommitListener.addTo(bean);
        }
        if (!(bean instanceof AopInfrastructureBean) && !methods.of(bean.getClass()).isEmpty()) {
            made.put(name, bean.getClass());
            for (String store : beans.getBeanNamesForType(Onelock.class, false, false)) {
                beans.registerDependentBean(store, name);
            }
        }
        return bean;
    }

    @Override
    public void afterSingletonsInstantiated() {
        Services services = beans.getBean(Services.class);
        services.observers().load();
        beans.getBeansOfType(AnnotationAdvisor.class, false, false).values().forEach(AnnotationAdvisor::load);
        for (String name : beans.getBeanNamesForType(Object.class, true, false)) {
            check(name, services);
        }
        // An executor may finish its tasks while it is destroyed.
        for (String store : beans.getBeanNamesForType(Onelock.class, false, false)) {
            for (String executor : beans.getBeanNamesForType(Executor.class, false, false)) {
                beans.registerDependentBean(store, executor);
            }
        }
    }

    /** A bean that is lazy or has another scope is checked by its declared class. */
    private void check(String name, Services services) {
        Object singleton = beans.getSingleton(name);
        Class<?> type = singleton != null || made.containsKey(name) ? made.get(name) : beans.getType(name, false);
        if (type == null) {
            return;
        }
        for (AnnotatedMethod annotated : methods.of(type)) {
            BeanMethods.check(annotated.annotationType(), annotated.method, annotated.beanType, () -> {
                annotated.check(services);
                if (singleton != null && !(singleton instanceof FactoryBean<?>)) {
                    ProxyRules.checkProxy(singleton, annotated);
                }
            });
        }
    }
}
