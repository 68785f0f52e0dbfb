package org.onelock.spring;

import java.lang.annotation.Annotation;
import java.lang.reflect.Method;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.aopalliance.aop.Advice;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ClassFilter;
import org.springframework.aop.Pointcut;
import org.springframework.aop.PointcutAdvisor;
import org.springframework.aop.support.StaticMethodMatcherPointcut;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.core.MethodClassKey;
import org.springframework.core.Ordered;
import org.springframework.util.function.SingletonSupplier;

/** Intercepts the methods that have one of the annotations. */
final class AnnotationAdvisor implements PointcutAdvisor, Ordered {
    /** Inside Spring Security's advice, so that a duplicate is authorized before it gets a result. */
    private static final int ORDER = 1000;

    private final Class<? extends Annotation> annotationType;
    private final AnnotatedMethods methods;
    private final ListableBeanFactory beans;
    private final Supplier<Services> services;
    private final Map<MethodClassKey, AnnotatedMethod> byCall = new ConcurrentHashMap<>();
    private final MethodInterceptor interceptor = this::invoke;
    private final StaticMethodMatcherPointcut pointcut = new StaticMethodMatcherPointcut() {
        @Override
        public boolean matches(Method method, Class<?> type) {
            return methods.find(annotationType, method, type) != null;
        }

        @Override
        public ClassFilter getClassFilter() {
            return type -> !methods.of(type).isEmpty();
        }
    };

    /** The services are looked up late, because an advisor is made before other beans can be post-processed. */
    AnnotationAdvisor(Class<? extends Annotation> annotationType, AnnotatedMethods methods, ListableBeanFactory beans) {
        this.annotationType = annotationType;
        this.methods = methods;
        this.beans = beans;
        this.services = SingletonSupplier.of(() -> beans.getBean(Services.class));
    }

    /** Looks the services up, which Spring may not allow once the shutdown has begun. */
    void load() {
        services.get();
    }

    /** A lock is outside the transaction, even if the application has changed the order of that advice. */
    @Override
    public int getOrder() {
        if (annotationType == RunOnce.class) {
            return ORDER;
        }
        return Math.min(ORDER + 1, Math.max(Transactions.adviceOrder(beans), HIGHEST_PRECEDENCE + 1) - 1);
    }

    @Override
    public Pointcut getPointcut() {
        return pointcut;
    }

    @Override
    public Advice getAdvice() {
        return interceptor;
    }

    private @Nullable Object invoke(MethodInvocation invocation) throws Throwable {
        Class<?> type = Objects.requireNonNull(invocation.getThis()).getClass();
        MethodClassKey key = new MethodClassKey(invocation.getMethod(), type);
        AnnotatedMethod method = byCall.get(key);
        if (method == null) {
            method = Objects.requireNonNull(methods.find(annotationType, invocation.getMethod(), type));
            byCall.put(key, method);
        }
        Call call = new Call(method.site, method.returnsStage, suspendsTransaction(method),
                grant -> invocation.proceed());
        return method.run(services.get(), invocation.getArguments(), call);
    }

    private boolean suspendsTransaction(AnnotatedMethod method) {
        Boolean suspends = method.suspendsTransaction;
        if (suspends == null) {
            // If the transaction advice comes first, the transaction that this advice sees is the method's own.
            suspends = getOrder() < Transactions.adviceOrder(beans)
                    && Transactions.isSuspendedBy(method.method, method.beanType, beans);
            method.suspendsTransaction = suspends;
        }
        return suspends;
    }
}
