package org.onelock.spring;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Proxy;
import java.util.Arrays;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.Advised;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.aop.support.AopUtils;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.beans.factory.InitializingBean;

/** Refuses annotated methods that Spring's proxy would not intercept. */
final class ProxyRules {
    private static final String LAMBDA = ", or use the lambdas of the Locks bean";
    private static final Set<String> LIFECYCLE =
            Set.of("jakarta.annotation.PostConstruct", "jakarta.annotation.PreDestroy");

    private ProxyRules() {
    }

    static void checkMethod(Method method, Class<?> type) {
        // A repository, for example. It gets a second proxy with the same interfaces.
        if (Proxy.isProxyClass(type)) {
            return;
        }
        int modifiers = method.getModifiers();
        int refused = modifiers & (Modifier.PRIVATE | Modifier.STATIC | Modifier.FINAL);
        if (refused != 0) {
            throw new IllegalArgumentException("Spring's proxy cannot intercept a " + Modifier.toString(refused)
                    + " method: remove that modifier" + LAMBDA);
        }
        if (Modifier.isFinal(type.getModifiers())) {
            throw new IllegalArgumentException("Spring cannot proxy a final class: remove that modifier, or in "
                    + "Kotlin make the class open" + LAMBDA);
        }
        if (!Modifier.isPublic(modifiers) && !Modifier.isProtected(modifiers)
                && !method.getDeclaringClass().getPackageName().equals(type.getPackageName())) {
            throw new IllegalArgumentException("Spring's proxy cannot intercept a package-private method of another "
                    + "package: make it public" + LAMBDA);
        }
        if (isLifecycleCallback(method)) {
            throw new IllegalArgumentException("Spring calls a lifecycle method without the proxy: move the work to "
                    + "an ApplicationRunner" + LAMBDA);
        }
    }

    static boolean isLifecycleCallback(Method method) {
        Class<?> owner = method.getDeclaringClass();
        return method.getParameterCount() == 0
                && (method.getName().equals("afterPropertiesSet") && InitializingBean.class.isAssignableFrom(owner)
                        || method.getName().equals("destroy") && DisposableBean.class.isAssignableFrom(owner)
                        || Arrays.stream(method.getAnnotations())
                                .anyMatch(annotation -> LIFECYCLE.contains(annotation.annotationType().getName())));
    }

    /** Checks the finished bean. */
    static void checkProxy(Object bean, AnnotatedMethod annotated) {
        if (!hasAdvice(bean)) {
            throw new IllegalArgumentException("the bean has no proxy, as happens if a BeanPostProcessor depends on "
                    + "it: make that dependency @Lazy" + LAMBDA);
        }
        if (AopUtils.isJdkDynamicProxy(bean) && !Proxy.isProxyClass(annotated.beanType)
                && interfaceMethod(bean, annotated.method, annotated.beanType) == null) {
            throw notInInterface();
        }
    }

    static IllegalArgumentException notInInterface() {
        return new IllegalArgumentException("the bean has a JDK proxy, and none of its interfaces has the method: "
                + "add it to one, or set spring.aop.proxy-target-class=true");
    }

    /** The method of a JDK proxy's interfaces that calls the target's method. */
    static @Nullable Method interfaceMethod(Object proxy, Method method, Class<?> type) {
        return Arrays.stream(proxy.getClass().getInterfaces()).flatMap(each -> Arrays.stream(each.getMethods()))
                .filter(declared -> AopUtils.getMostSpecificMethod(declared, type).equals(method))
                .findFirst().orElse(null);
    }

    /** An opaque proxy does not show its advice. */
    private static boolean hasAdvice(@Nullable Object bean) {
        if (!(bean instanceof Advised advised)) {
            return AopUtils.isAopProxy(bean);
        }
        return Arrays.stream(advised.getAdvisors()).anyMatch(AnnotationAdvisor.class::isInstance)
                || hasAdvice(AopProxyUtils.getSingletonTarget(bean));
    }
}
