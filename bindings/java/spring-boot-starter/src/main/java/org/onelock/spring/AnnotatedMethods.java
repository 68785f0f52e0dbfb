package org.onelock.spring;

import java.lang.annotation.Annotation;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.support.AopUtils;
import org.springframework.core.annotation.MergedAnnotation;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** Finds and parses the methods of a class that have {@link WithLock} or {@link RunOnce}, once for each class. */
final class AnnotatedMethods {
    private final AnnotationText text;
    private final Map<Class<?>, List<AnnotatedMethod>> byClass = new ConcurrentHashMap<>();

    AnnotatedMethods(AnnotationText text) {
        this.text = text;
    }

    /** Throws if one of them is wrong. */
    List<AnnotatedMethod> of(Class<?> type) {
        return byClass.computeIfAbsent(ClassUtils.getUserClass(type), this::parseAll);
    }

    /** The called method may be an interface's, or a bridge method. */
    @Nullable AnnotatedMethod find(Class<? extends Annotation> annotationType, Method called, Class<?> type) {
        Method specific = AopUtils.getMostSpecificMethod(called, ClassUtils.getUserClass(type));
        return of(type).stream()
                .filter(parsed -> parsed.annotationType() == annotationType && parsed.method.equals(specific))
                .findFirst().orElse(null);
    }

    private List<AnnotatedMethod> parseAll(Class<?> type) {
        List<AnnotatedMethod> parsed = new ArrayList<>();
        for (Method method : BeanMethods.of(type)) {
            MergedAnnotation<WithLock> lock = findLock(method, type);
            MergedAnnotation<RunOnce> once = BeanMethods.annotation(method, RunOnce.class, type);
            if (lock.isPresent()) {
                BeanMethods.check(WithLock.class, method, type, () -> {
                    ProxyRules.checkMethod(method, type);
                    parsed.add(new WithLockMethod(method, type, lock.synthesize(), parameters(lock, method), text));
                });
            }
            if (once.isPresent()) {
                BeanMethods.check(RunOnce.class, method, type, () -> {
                    ProxyRules.checkMethod(method, type);
                    lock.synthesize(MergedAnnotation::isPresent).ifPresent(both -> checkBoth(both, once.synthesize()));
                    parsed.add(new RunOnceMethod(method, type, once.synthesize(), parameters(once, method), text));
                });
            }
        }
        return List.copyOf(parsed);
    }

    private static void checkBoth(WithLock lock, RunOnce once) {
        if (List.of(lock.value()).contains(once.value())) {
            throw new IllegalArgumentException("@WithLock has the same key, whose lock the run already holds: "
                    + "remove @WithLock, or give them different keys");
        }
        if (lock.skipIfBusy()) {
            throw new IllegalArgumentException("a call that @WithLock skips would be recorded as done: "
                    + "remove skipIfBusy");
        }
    }

    private static MergedAnnotation<WithLock> findLock(Method method, Class<?> type) {
        MergedAnnotation<WithLock> own = BeanMethods.annotation(method, WithLock.class, type);
        if (own.isPresent() || !Modifier.isPublic(method.getModifiers()) || Modifier.isStatic(method.getModifiers())
                || ReflectionUtils.isObjectMethod(method) || ProxyRules.isLifecycleCallback(method)) {
            return own;
        }
        return BeanMethods.classAnnotation(method, WithLock.class, type);
    }

    private static Parameters parameters(MergedAnnotation<?> annotation, Method method) {
        return new Parameters(
                annotation.getSource() instanceof Method annotated ? annotated : method, method.getParameterTypes());
    }
}
