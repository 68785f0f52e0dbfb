package org.onelock.spring;

import java.lang.reflect.Method;
import java.util.Objects;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.support.StaticMethodMatcherPointcutAdvisor;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.util.ClassUtils;

/** Intercepts an annotated method inside the transaction advice, where only the method's body remains to run. */
@SuppressWarnings("serial") // It is never serialized.
final class MethodBodyAdvisor extends StaticMethodMatcherPointcutAdvisor {
    private final AnnotatedMethods methods;
    private final ConfigurableListableBeanFactory beans;

    MethodBodyAdvisor(AnnotatedMethods methods, ConfigurableListableBeanFactory beans) {
        this.methods = methods;
        this.beans = beans;
        setClassFilter(type -> !methods.of(type).isEmpty());
        setAdvice((MethodInterceptor) this::invoke);
    }

    @Override
    public boolean matches(Method method, Class<?> type) {
        return methods.find(WithLock.class, method, type) != null || methods.find(RunOnce.class, method, type) != null;
    }

    private @Nullable Object invoke(MethodInvocation invocation) throws Throwable {
        Method method = invocation.getMethod();
        Class<?> type = ClassUtils.getUserClass(Objects.requireNonNull(invocation.getThis()));
        if (Transactions.isFinished() && Transactions.isJoinedBy(method, type, beans)) {
            throw new IllegalStateException(ClassUtils.getQualifiedMethodName(method, type) + " would join a "
                    + "transaction that has already finished, as in an AFTER_COMMIT listener, so its writes may be "
                    + "lost: use @Transactional(propagation = REQUIRES_NEW)");
        }
        Object result = invocation.proceed();
        for (Section section : Flow.current().running()) {
            if (section instanceof OnceSection once) {
                // If this method has only a lock, the section is a caller's.
                if (methods.find(RunOnce.class, method, type) != null) {
                    once.afterBodyReturned();
                }
                break;
            }
        }
        return result;
    }
}
