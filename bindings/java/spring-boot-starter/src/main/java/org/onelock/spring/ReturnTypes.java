package org.onelock.spring;

import java.lang.reflect.Method;
import java.lang.reflect.Type;
import java.util.Arrays;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import org.springframework.core.GenericTypeResolver;
import org.springframework.core.ResolvableType;

/** Finds the return types whose work goes on after the method has returned. */
final class ReturnTypes {
    static final Set<String> HTTP_ENTITY = Set.of("org.springframework.http.HttpEntity");

    private static final Set<String> LAZY = Set.of(
            "java.util.concurrent.Callable",
            "java.util.concurrent.CompletionStage",
            "java.util.concurrent.Flow$Publisher",
            "java.util.concurrent.Future",
            "java.util.stream.BaseStream",
            "io.reactivex.rxjava3.core.CompletableSource",
            "io.reactivex.rxjava3.core.MaybeSource",
            "io.reactivex.rxjava3.core.ObservableSource",
            "io.reactivex.rxjava3.core.SingleSource",
            "io.smallrye.mutiny.Uni",
            "kotlin.sequences.Sequence",
            "kotlinx.coroutines.Job",
            "kotlinx.coroutines.flow.Flow",
            "org.reactivestreams.Publisher",
            "org.springframework.web.context.request.async.DeferredResult",
            "org.springframework.web.context.request.async.WebAsyncTask",
            "org.springframework.web.servlet.mvc.method.annotation.ResponseBodyEmitter",
            "org.springframework.web.servlet.mvc.method.annotation.StreamingResponseBody");
    private static final ClassValue<Boolean> IS_LAZY = new ClassValue<>() {
        @Override
        protected Boolean computeValue(Class<?> type) {
            return Classes.isSubtypeOfAny(type, LAZY);
        }
    };

    private ReturnTypes() {
    }

    static boolean isLazy(Class<?> type) {
        return IS_LAZY.get(type);
    }

    /** The method's return type, with the type arguments of the bean's class. */
    static Type of(Method method, Class<?> beanType) {
        return GenericTypeResolver.resolveType(method.getGenericReturnType(), beanType);
    }

    /** Whether the method returns a stage. It throws for any other lazy type, whose end cannot be observed. */
    static boolean returnsStage(Method method, Class<?> beanType) {
        if (Arrays.stream(method.getParameterTypes())
                .anyMatch(parameter -> parameter.getName().equals("kotlin.coroutines.Continuation"))) {
            throw new IllegalArgumentException("a Kotlin suspend function returns when it first suspends, before its "
                    + "work is done: make it a plain function, or return a CompletableFuture");
        }
        ResolvableType type = ResolvableType.forType(of(method, beanType));
        boolean stage = type.toClass() == CompletionStage.class || type.toClass() == CompletableFuture.class;
        type = stage ? type.getGeneric(0) : type;
        Class<?> value = (Classes.isSubtypeOfAny(type.toClass(), HTTP_ENTITY) ? type.getGeneric(0) : type).toClass();
        if (isLazy(value)) {
            throw new IllegalArgumentException("the work of a " + value.getName() + " goes on after the method has "
                    + "returned: return a finished value, a CompletableFuture or a CompletionStage");
        }
        return stage;
    }
}
