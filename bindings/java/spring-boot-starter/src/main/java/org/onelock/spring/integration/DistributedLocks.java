package org.onelock.spring.integration;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import org.jspecify.annotations.Nullable;
import org.onelock.LockRequest;
import org.springframework.util.ClassUtils;

/**
 * Makes locks that implement Spring Integration 7's {@code DistributedLock}, whose time to live is the hold's limit.
 * They are proxies, because version 6 does not have that interface.
 */
final class DistributedLocks implements InvocationHandler {
    private static final @Nullable Class<?> TYPE = findType();

    private final LockRequest request;
    private final Lock lock;

    private DistributedLocks(LockRequest request) {
        this.request = request;
        this.lock = request.asLock();
    }

    private static @Nullable Class<?> findType() {
        String name = "org.springframework.integration.support.locks.DistributedLock";
        ClassLoader loader = DistributedLocks.class.getClassLoader();
        return ClassUtils.isPresent(name, loader) ? ClassUtils.resolveClassName(name, loader) : null;
    }

    /** On version 6, a plain lock. */
    static Lock of(LockRequest request) {
        if (TYPE == null) {
            return request.asLock();
        }
        return (Lock) Proxy.newProxyInstance(
                TYPE.getClassLoader(), new Class<?>[] {TYPE}, new DistributedLocks(request));
    }

    @Override
    public @Nullable Object invoke(Object proxy, Method method, Object[] arguments) throws Throwable {
        if (method.getDeclaringClass() == TYPE) {
            return invokeWithTimeToLive(method, arguments);
        }
        if (method.getName().equals("equals")) {
            return proxy == arguments[0];
        }
        try {
            return method.invoke(lock, arguments);
        } catch (InvocationTargetException wrapper) {
            throw wrapper.getCause();
        }
    }

    private @Nullable Object invokeWithTimeToLive(Method method, Object[] arguments) throws InterruptedException {
        switch (method.getName()) {
            case "lock":
                limitedTo((Duration) arguments[0]).lock();
                return null;
            case "tryLock":
                long waitNanos = TimeUnit.NANOSECONDS.convert((Duration) arguments[0]);
                return limitedTo((Duration) arguments[1]).tryLock(waitNanos, TimeUnit.NANOSECONDS);
            default:
                throw new UnsupportedOperationException("this version of onelock does not implement " + method);
        }
    }

    private Lock limitedTo(Duration timeToLive) {
        return request.maxHold(timeToLive).asLock();
    }
}
