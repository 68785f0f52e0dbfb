package org.onelock.spring;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.onelock.CancelledException;
import org.onelock.Onelock;
import org.onelock.Status;
import org.springframework.aop.support.AopUtils;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.beans.factory.FactoryBean;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.core.annotation.AliasFor;
import org.springframework.scheduling.annotation.Async;
import org.springframework.scheduling.annotation.EnableAsync;
import org.springframework.scheduling.annotation.EnableScheduling;
import org.springframework.scheduling.annotation.Scheduled;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

class ProxyTest {
    @Retention(RetentionPolicy.RUNTIME)
    @WithLock(value = {}, label = "orders")
    @interface OrderLock {
        @AliasFor(annotation = WithLock.class)
        String[] value() default "order:#{#p0}";
    }

    interface Orders<K> {
        @WithLock("id:#{#id}")
        List<String> onInterface(K id, App app);

        @WithLock("overridden")
        List<String> overridden(App app);

        @OrderLock
        default List<String> composed(long id, App app) {
            return app.heldKeys();
        }
    }

    static class OrdersImpl implements Orders<Long> {
        @Override
        public List<String> onInterface(Long otherName, App app) {
            return app.heldKeys();
        }

        @Override
        @WithLock("own")
        public List<String> overridden(App app) {
            return app.heldKeys();
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    @SuppressWarnings("unchecked")
    void findsAnnotationsOnInterfacesWithBothKindsOfProxy(boolean cglib) {
        try (App app = new App(OrdersImpl.class).with("spring.aop.proxy-target-class=" + cglib).start()) {
            Orders<Long> orders = app.get(Orders.class);
            assertThat(AopUtils.isCglibProxy(orders)).isEqualTo(cglib);
            assertThat(orders.onInterface(5L, app)).containsExactly("id:5");
            assertThat(orders.overridden(app)).containsExactly("own");
            assertThat(orders.composed(6, app)).containsExactly("order:6");
        }
    }

    static class NotInInterface extends OrdersImpl {
        @WithLock("k")
        public void work() { }
    }

    @Test
    void refusesAMethodThatAJdkProxyDoesNotHave() {
        assertThat(new App(NotInInterface.class).with("spring.aop.proxy-target-class=false").startFailure())
                .contains("NotInInterface.work", "JDK proxy");
    }

    @WithLock("class")
    static class Whole {
        public List<String> plain(App app) {
            return app.heldKeys();
        }

        @WithLock("method")
        List<String> own(App app) {
            return app.heldKeys();
        }

        List<String> notPublic(App app) {
            return app.heldKeys();
        }
    }

    @Test
    void anAnnotationOnAClassCoversItsPublicMethods() {
        try (App app = new App(Whole.class).start()) {
            assertThat(app.get(Whole.class).plain(app)).containsExactly("class");
            assertThat(app.get(Whole.class).own(app)).containsExactly("method");
            assertThat(app.get(Whole.class).notPublic(app)).isEmpty();
        }
    }

    interface Repository {
        @WithLock("row:#{#id}")
        boolean isLocked(long id);
    }

    /** Makes the bean as Spring Data and MyBatis do. */
    static class RepositoryFactory implements FactoryBean<Repository> {
        @Autowired
        private Onelock store;

        @Override
        public Repository getObject() {
            return (Repository) Proxy.newProxyInstance(getClass().getClassLoader(), new Class<?>[] {Repository.class},
                    (proxy, method, arguments) -> method.getName().equals("isLocked")
                            ? store.status("row:" + arguments[0]).held() : method.invoke(this, arguments));
        }

        @Override
        public Class<?> getObjectType() {
            return Repository.class;
        }
    }

    @Test
    void locksABeanThatHasOnlyAnInterface() {
        try (App app = new App(RepositoryFactory.class).start()) {
            assertThat(app.get(Repository.class).isLocked(3)).isTrue();
        }
    }

    @EnableAsync
    @EnableScheduling
    static class Background {
        static final CompletableFuture<Boolean> SCHEDULED = new CompletableFuture<>();

        @Async
        @WithLock("async")
        public CompletableFuture<Thread> async() {
            Locks.current().check();
            return CompletableFuture.completedFuture(Thread.currentThread());
        }

        @Scheduled(fixedDelay = 3_600_000)
        @WithLock(value = "scheduled", skipIfBusy = true)
        public void scheduled() {
            SCHEDULED.complete(catchThrowable(Locks::current) == null);
        }
    }

    @Test
    void asyncAndScheduledMethodsLockOnTheirOwnThread() {
        try (App app = new App(Background.class).start()) {
            assertThat(app.get(Background.class).async().join()).isNotSameAs(Thread.currentThread());
            assertThat(app.held("async")).isFalse();
            assertThat(Background.SCHEDULED.join()).isTrue();
        }
    }

    static class Flusher {
        @WithLock("flush")
        public boolean flush() {
            return Locks.current().isHeld();
        }
    }

    static class FlushesAtShutdown implements DisposableBean {
        @Autowired
        private Flusher flusher;
        private boolean flushed;

        @Override
        public void destroy() {
            flushed = flusher.flush();
        }
    }

    @Test
    void theStoreIsClosedAfterTheBeansThatUseIt() {
        App app = new App(FlushesAtShutdown.class, Flusher.class).start();
        FlushesAtShutdown bean = app.get(FlushesAtShutdown.class);
        Onelock store = app.store();
        app.close();
        assertThat(bean.flushed).isTrue();
        assertThatThrownBy(() -> store.lock("k").acquire()).isInstanceOf(CancelledException.class);
    }

    static class BrokenObserver implements OnelockObserver {
        @Override
        public void lockWaited(String template, Duration wait, Status outcome) {
            throw new IllegalStateException("broken observer");
        }
    }

    @Test
    void anObserverThatThrowsChangesNothing() {
        try (App app = new App(Flusher.class, BrokenObserver.class, Reports.class).start()) {
            assertThat(app.get(Flusher.class).flush()).isTrue();
            assertThat(app.get(Reports.class).all).containsExactly("waited flush OK", "released flush");
        }
    }
}
