package org.onelock.spring;

import java.lang.annotation.Annotation;
import java.lang.reflect.Method;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A method with {@link WithLock}. */
final class WithLockMethod extends AnnotatedMethod {
    private final List<Template> templates;
    private final LockOptions options = new LockOptions();

    WithLockMethod(Method method, Class<?> beanType, WithLock annotation, Parameters parameters, AnnotationText text) {
        super(method, beanType);
        if (annotation.value().length == 0) {
            throw new IllegalArgumentException("it has no key");
        }
        if (annotation.skipIfBusy() && method.getReturnType() != void.class) {
            throw new IllegalArgumentException("skipIfBusy needs a void method, because a skipped call has no result");
        }
        templates = Arrays.stream(annotation.value()).map(key -> text.template(key, parameters)).toList();
        options.template = String.join(",", annotation.value());
        options.skipIfBusy = annotation.skipIfBusy();
        options.wait = text.waitTime(annotation.waitFor(), options.skipIfBusy ? Duration.ZERO : options.wait);
        options.maxHold = text.time("maxHold", annotation.maxHold());
        options.minHold = text.time("minHold", annotation.minHold());
        options.label = text.text(annotation.label());
        options.shared = annotation.shared();
        options.permits = annotation.permits() == 0 ? null : annotation.permits();
    }

    @Override
    Class<? extends Annotation> annotationType() {
        return WithLock.class;
    }

    @Override
    void check(Services services) {
        options.check(services.store());
    }

    @Override
    @Nullable Object run(Services services, Object[] arguments, Call call) throws Throwable {
        List<String> keys = new ArrayList<>(templates.size());
        for (Template template : templates) {
            template.addKeys(arguments, keys);
        }
        if (keys.isEmpty()) {
            throw new IllegalArgumentException("\"" + options.template + "\" gives no key: its collection is empty");
        }
        return LockSection.run(services, keys, options, call);
    }
}
