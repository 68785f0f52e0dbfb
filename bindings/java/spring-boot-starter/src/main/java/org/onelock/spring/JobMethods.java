package org.onelock.spring;

import java.lang.reflect.Method;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.onelock.NewJob;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.aop.scope.ScopedProxyUtils;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.FactoryBean;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.core.annotation.MergedAnnotation;
import org.springframework.core.env.Environment;
import org.springframework.util.ClassUtils;

/** Finds the application's {@link JobHandler} methods. */
final class JobMethods {
    private JobMethods() {
    }

    /** By job type. It makes the beans that are lazy, and throws if a method is wrong. */
    static Map<String, JobMethod> find(ConfigurableListableBeanFactory beans, Environment environment,
            Supplier<Json> json) {
        Map<String, JobMethod> handlers = new TreeMap<>();
        Map<String, String> beanNames = new HashMap<>();
        for (String name : beans.getBeanNamesForType(Object.class, true, false)) {
            Class<?> type = classOf(name, beans);
            for (Method method : type == null ? List.<Method>of() : BeanMethods.of(type)) {
                MergedAnnotation<JobHandler> annotation = BeanMethods.annotation(method, JobHandler.class, type);
                if (!annotation.isPresent()) {
                    continue;
                }
                BeanMethods.check(JobHandler.class, method, type, () -> {
                    String jobType = environment.resolveRequiredPlaceholders(annotation.getString("value"));
                    // Making a job checks the type.
                    NewJob.of(jobType, "");
                    String other = beanNames.putIfAbsent(jobType, name);
                    if (other != null) {
                        throw new IllegalArgumentException(
                                "the type \"" + jobType + "\" already has a handler, in the bean " + other);
                    }
                    handlers.put(jobType, new JobMethod(method, type, beans.getBean(name), json));
                });
            }
        }
        return handlers;
    }

    /** The class behind any proxy. A scoped bean has two names, of which only its proxy's counts. */
    private static @Nullable Class<?> classOf(String name, ConfigurableListableBeanFactory beans) {
        if (ScopedProxyUtils.isScopedTarget(name) || name.startsWith(BeanFactory.FACTORY_BEAN_PREFIX)) {
            return null;
        }
        String target = ScopedProxyUtils.getTargetBeanName(name);
        Object singleton = beans.getSingleton(name);
        Class<?> type = beans.containsBeanDefinition(target) ? beans.getType(target, false)
                : singleton != null && !(singleton instanceof FactoryBean<?>)
                        ? AopProxyUtils.ultimateTargetClass(singleton) : beans.getType(name, false);
        return type == null ? null : ClassUtils.getUserClass(type);
    }
}
