package org.onelock.spring;

import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import org.onelock.Job;
import org.onelock.PermanentJobFailure;
import org.springframework.aop.support.AopUtils;
import org.springframework.core.GenericTypeResolver;
import org.springframework.scheduling.annotation.Async;
import org.springframework.util.ReflectionUtils;

/** Calls a method that has {@link JobHandler}. */
final class JobMethod {
    private final Object bean;
    private final Method invocable;
    private final List<Function<Job, Object>> arguments = new ArrayList<>();

    JobMethod(Method method, Class<?> beanType, Object bean, Supplier<Json> json) {
        check(method, beanType);
        this.bean = bean;
        this.invocable = AopUtils.isJdkDynamicProxy(bean) ? interfaceMethod(method, beanType, bean) : method;
        ReflectionUtils.makeAccessible(invocable);
        for (Type parameter : method.getGenericParameterTypes()) {
            arguments.add(argument(GenericTypeResolver.resolveType(parameter, beanType), json));
        }
    }

    private static void check(Method method, Class<?> beanType) {
        int refused = method.getModifiers() & (Modifier.PRIVATE | Modifier.STATIC | Modifier.FINAL);
        if (refused != 0) {
            throw new IllegalArgumentException("Spring's proxy cannot intercept a " + Modifier.toString(refused)
                    + " method: remove that modifier");
        }
        if (ReturnTypes.returnsStage(method, beanType)
                || BeanMethods.annotation(method, Async.class, beanType).isPresent()
                || BeanMethods.classAnnotation(method, Async.class, beanType).isPresent()) {
            throw new IllegalArgumentException("a job is done when its handler returns, so the handler must not be "
                    + "@Async or return a future: finish the work in the method");
        }
        if (Arrays.stream(method.getParameterTypes()).filter(type -> type != Job.class).count() > 1) {
            throw new IllegalArgumentException("a handler takes one payload at most, and the Job");
        }
    }

    private static Method interfaceMethod(Method method, Class<?> beanType, Object proxy) {
        Method found = ProxyRules.interfaceMethod(proxy, method, beanType);
        if (found == null) {
            throw ProxyRules.notInInterface();
        }
        return found;
    }

    private static Function<Job, Object> argument(Type type, Supplier<Json> findJson) {
        if (type == Job.class) {
            return job -> job;
        }
        if (type == String.class) {
            return Job::payloadText;
        }
        if (type == byte[].class) {
            return Job::payload;
        }
        Json json = findJson.get();
        return job -> decode(job, type, json);
    }

    /** A retry would get the same payload, so a failure is permanent. */
    private static Object decode(Job job, Type type, Json json) {
        Object value;
        try {
            value = json.read(job.payload(), type);
        } catch (IOException failure) {
            throw new PermanentJobFailure("the payload is not the JSON of a " + type.getTypeName(), failure);
        }
        if (value == null) {
            throw new PermanentJobFailure("the payload is null, and not a " + type.getTypeName());
        }
        return value;
    }

    void handle(Job job) throws Exception {
        Object[] values = arguments.stream().map(argument -> argument.apply(job)).toArray();
        try {
            invocable.invoke(bean, values);
        } catch (InvocationTargetException wrapper) {
            ReflectionUtils.rethrowException(wrapper.getTargetException());
        }
    }
}
