package org.onelock.spring;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.onelock.Onelock;
import org.springframework.boot.autoconfigure.aop.AopAutoConfiguration;
import org.springframework.boot.test.context.FilteredClassLoader;
import org.springframework.boot.test.util.TestPropertyValues;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.core.NestedExceptionUtils;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

/** A small application with the starter, on memory:// unless a property says otherwise. */
final class App implements AutoCloseable {
    private final AnnotationConfigApplicationContext context = new AnnotationConfigApplicationContext();
    private boolean nativeCode = true;

    App(Class<?>... beans) {
        with("onelock.url=memory://");
        for (Class<?> bean : beans) {
            context.register(bean);
        }
    }

    App with(String... properties) {
        TestPropertyValues.of(properties).applyTo(context);
        return this;
    }

    App without(String... packages) {
        context.setClassLoader(new FilteredClassLoader(packages));
        return this;
    }

    App nativeCode(boolean allowed) {
        nativeCode = allowed;
        return this;
    }

    App start() {
        context.register(AopAutoConfiguration.class, OnelockAutoConfiguration.class);
        if (nativeCode) {
            context.refresh();
            return this;
        }
        String before = System.setProperty("onelock.native", "false");
        try {
            context.refresh();
        } finally {
            System.setProperty("onelock.native", before == null ? "true" : before);
        }
        return this;
    }

    /** The message that Spring's report ends with. */
    String startFailure() {
        Throwable failure = catchThrowable(() -> start().close());
        assertThat(failure).as("the failure of the start").isNotNull();
        return NestedExceptionUtils.getMostSpecificCause(failure).getMessage();
    }

    <T> T get(Class<T> type) {
        return context.getBean(type);
    }

    Onelock store() {
        return get(Onelock.class);
    }

    boolean held(String key) {
        return store().status(key).held();
    }

    List<String> heldKeys() {
        return store().list("").stream().map(status -> status.key()).toList();
    }

    /** Runs the work on a new thread. */
    static <T> CompletableFuture<T> inThread(Supplier<T> work) {
        return CompletableFuture.supplyAsync(work, task -> new Thread(task).start());
    }

    @Override
    public void close() {
        context.close();
    }
}
