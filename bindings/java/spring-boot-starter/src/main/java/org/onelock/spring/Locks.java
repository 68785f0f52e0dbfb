package org.onelock.spring;

import java.lang.reflect.Type;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.onelock.Grant;
import org.springframework.core.ParameterizedTypeReference;

/**
 * The annotations as lambdas, with the same behaviour in transactions. Use this bean where a proxy is not called: in a
 * private method, in a call on {@code this}, or for a part of a method.
 *
 * <pre>{@code
 * locks.withLock("user:" + id).waitFor(Duration.ofSeconds(2)).run(grant -> addMember(id));
 * Account account = locks.runOnce("register:" + email, Account.class).call(grant -> create(email));
 * }</pre>
 */
public final class Locks {
    private final Services services;

    Locks(Services services) {
        this.services = services;
    }

    /**
     * The innermost lock that the calling thread runs under, from an annotation or a lambda. It has the fencing token.
     *
     * @throws IllegalStateException if there is none, as after a call on {@code this}
     */
    public static Grant current() {
        Section innermost = Flow.current().running().peek();
        if (innermost == null) {
            throw new IllegalStateException("this thread runs under no @WithLock or @RunOnce. A call on `this` does "
                    + "not go through Spring's proxy, and takes no lock: call the method on an injected bean, or use "
                    + "Locks.withLock(...)");
        }
        return innermost.grant();
    }

    /** As {@link WithLock}. The keys are plain text. */
    public WithLockRequest withLock(String... keys) {
        return withLock(Arrays.asList(Objects.requireNonNull(keys, "the keys are null")));
    }

    /** As {@link #withLock(String...)}. */
    public WithLockRequest withLock(Collection<String> keys) {
        // The store's request checks the keys.
        services.store().lock(keys);
        return new WithLockRequest(services, List.copyOf(keys), new LockOptions());
    }

    /** As {@link RunOnce}, for work with no result. The key is plain text. */
    public RunOnceRequest<@Nullable Void> runOnce(String key) {
        return newRunOnce(key, Void.class);
    }

    /** As {@link RunOnce}, for work with a result of that class. */
    public <T> RunOnceRequest<T> runOnce(String key, Class<T> resultType) {
        return newRunOnce(key, Objects.requireNonNull(resultType, "the result's type is null"));
    }

    /** As {@link RunOnce}, for work with a result of a generic type. */
    public <T> RunOnceRequest<T> runOnce(String key, ParameterizedTypeReference<T> resultType) {
        return newRunOnce(key, Objects.requireNonNull(resultType, "the result's type is null").getType());
    }

    private <T extends @Nullable Object> RunOnceRequest<T> newRunOnce(String key, Type resultType) {
        return new RunOnceRequest<>(services, key, null, new OnceOptions(resultType));
    }
}
