package org.onelock.spring;

import java.lang.annotation.Annotation;
import java.lang.reflect.AnnotatedElement;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.springframework.aop.support.AopUtils;
import org.springframework.core.annotation.AnnotationUtils;
import org.springframework.core.annotation.MergedAnnotation;
import org.springframework.core.annotation.MergedAnnotations;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** Finds a bean's methods and their annotations, also those of its supertypes and those inside other annotations. */
final class BeanMethods {
    /** Most beans have none of the annotations. This finds that quickly, and once for each supertype. */
    private static final ClassValue<Boolean> MENTIONS_ANNOTATION = new ClassValue<>() {
        @Override
        protected Boolean computeValue(Class<?> type) {
            return AnnotationUtils.isCandidateClass(type, WithLock.class) && (declaresAnnotation(type)
                    || Arrays.stream(type.getInterfaces()).anyMatch(this::get)
                    || type.getSuperclass() != null && get(type.getSuperclass()));
        }
    };

    private BeanMethods() {
    }

    private static boolean declaresAnnotation(Class<?> type) {
        try {
            return hasAnnotation(type) || Arrays.stream(type.getDeclaredMethods()).anyMatch(BeanMethods::hasAnnotation);
        } catch (NoClassDefFoundError optionalDependency) {
            // A library's class. Spring could not proxy it either.
            return false;
        }
    }

    private static boolean hasAnnotation(AnnotatedElement element) {
        MergedAnnotations all = MergedAnnotations.from(element);
        return all.isPresent(WithLock.class) || all.isPresent(RunOnce.class) || all.isPresent(JobHandler.class);
    }

    /** Each method once, as the class implements it. None if it has none of the annotations. */
    static List<Method> of(Class<?> type) {
        if (!MENTIONS_ANNOTATION.get(type)) {
            return List.of();
        }
        // getMethods() adds the default methods of interfaces that are inherited indirectly.
        return Stream.of(ReflectionUtils.getAllDeclaredMethods(type), type.getMethods()).flatMap(Arrays::stream)
                .filter(method -> !method.isSynthetic() && method.getDeclaringClass() != Object.class)
                .map(method -> AopUtils.getMostSpecificMethod(method, type)).distinct().toList();
    }

    static <A extends Annotation> MergedAnnotation<A> annotation(Method method, Class<A> annotation, Class<?> type) {
        MergedAnnotation<A> found = nearest(method, annotation, method, type);
        if (found.isPresent() || method.getDeclaringClass() == type) {
            return found;
        }
        // An inherited method may implement an interface that its own class does not have.
        for (Class<?> implemented : ClassUtils.getAllInterfacesForClassAsSet(type)) {
            Method declared =
                    ClassUtils.getMethodIfAvailable(implemented, method.getName(), method.getParameterTypes());
            if (declared != null && !found.isPresent()) {
                found = nearest(declared, annotation, method, type);
            }
        }
        return found;
    }

    /** The annotation of the bean's class, or of one of its supertypes. */
    static <A extends Annotation> MergedAnnotation<A> classAnnotation(Method method, Class<A> annotation,
            Class<?> type) {
        return nearest(type, annotation, method, type);
    }

    /** Spring would use only one of two that are equally near, and the other lock would silently not be taken. */
    private static <A extends Annotation> MergedAnnotation<A> nearest(AnnotatedElement element, Class<A> annotation,
            Method method, Class<?> type) {
        MergedAnnotations all = MergedAnnotations.from(element, MergedAnnotations.SearchStrategy.TYPE_HIERARCHY);
        if (!all.isPresent(annotation)) {
            return MergedAnnotation.missing();
        }
        List<MergedAnnotation<A>> found = all.stream(annotation).toList();
        check(annotation, method, type, () -> {
            if (found.size() > 1 && found.get(1).getAggregateIndex() == found.get(0).getAggregateIndex()) {
                throw new IllegalArgumentException("it is there twice, through other annotations: keep one");
            }
        });
        return found.get(0);
    }

    /** Runs a check, and adds the annotation and the method to the message of its failure. */
    static void check(Class<? extends Annotation> annotation, Method method, Class<?> type, Runnable check) {
        try {
            check.run();
        } catch (IllegalArgumentException | IllegalStateException failure) {
            // It has no cause, so that the last line of Spring's report names the method.
            IllegalStateException named = new IllegalStateException("@" + annotation.getSimpleName() + " on "
                    + ClassUtils.getQualifiedMethodName(method, type) + ": " + failure.getMessage());
            named.addSuppressed(failure);
            throw named;
        }
    }
}
