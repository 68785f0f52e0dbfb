package org.onelock.spring;

import java.lang.annotation.Annotation;
import java.lang.reflect.Method;
import java.lang.reflect.Type;
import org.jspecify.annotations.Nullable;
import org.springframework.core.ResolvableType;

/** A method with {@link RunOnce}. */
final class RunOnceMethod extends AnnotatedMethod {
    private final Template key;
    private final @Nullable Template fingerprint;
    private final OnceOptions options;

    RunOnceMethod(Method method, Class<?> beanType, RunOnce annotation, Parameters parameters, AnnotationText text) {
        super(method, beanType);
        key = text.template(annotation.value(), parameters);
        fingerprint = annotation.fingerprint().isEmpty() ? null : text.template(annotation.fingerprint(), parameters);
        Type returned = ReturnTypes.of(method, beanType);
        options = new OnceOptions(returnsStage ? ResolvableType.forType(returned).getGeneric(0).getType() : returned);
        options.template = annotation.value();
        options.wait = text.waitTime(annotation.waitFor(), options.wait);
        options.keep = text.time("keep", annotation.keep());
        options.maxHold = text.time("maxHold", annotation.maxHold());
        options.label = text.text(annotation.label());
        options.atMostOnce = annotation.atMostOnce();
    }

    @Override
    Class<? extends Annotation> annotationType() {
        return RunOnce.class;
    }

    @Override
    void check(Services services) {
        options.apply(services.store().once("any"));
        if (!options.result.isVoid()) {
            services.json().get();
        }
    }

    @Override
    @Nullable Object run(Services services, Object[] arguments, Call call) throws Throwable {
        return OnceSection.run(services, key.key(arguments),
                fingerprint == null ? null : fingerprint.fingerprint(arguments), options, call);
    }
}
