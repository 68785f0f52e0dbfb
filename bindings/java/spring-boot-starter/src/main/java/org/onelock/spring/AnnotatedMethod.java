package org.onelock.spring;

import java.lang.annotation.Annotation;
import java.lang.reflect.Method;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ClassUtils;

/** A method with {@link WithLock} or {@link RunOnce}, whose annotation has been parsed and checked. */
abstract class AnnotatedMethod {
    final Method method;
    final Class<?> beanType;
    final String site;
    final boolean returnsStage;
    /** Found at the first call, because the transaction advice may not exist when the method is parsed. */
    volatile @Nullable Boolean suspendsTransaction;

    AnnotatedMethod(Method method, Class<?> beanType) {
        this.method = method;
        this.beanType = beanType;
        this.site = ClassUtils.getQualifiedMethodName(method, beanType);
        this.returnsStage = ReturnTypes.returnsStage(method, beanType);
    }

    abstract Class<? extends Annotation> annotationType();

    /** Checks what depends on other beans. */
    abstract void check(Services services);

    abstract @Nullable Object run(Services services, Object[] arguments, Call call) throws Throwable;
}
