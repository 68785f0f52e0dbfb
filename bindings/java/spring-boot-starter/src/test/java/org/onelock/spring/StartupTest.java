package org.onelock.spring;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import kotlin.coroutines.Continuation;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Lazy;
import org.springframework.core.Ordered;
import org.springframework.http.ResponseEntity;
import org.springframework.scheduling.annotation.Async;
import org.springframework.web.context.request.async.DeferredResult;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

/** Each nested class is a bean with one mistake. Its annotation has a part of the message that must name the remedy. */
class StartupTest {
    @Retention(RetentionPolicy.RUNTIME)
    @interface Refused {
        String value();
    }

    @Retention(RetentionPolicy.RUNTIME)
    @WithLock("composed")
    @interface Composed {
    }

    record Team(long id) {
    }

    @Refused("private method")
    static class PrivateMethod {
        @WithLock("k")
        private void work() { }
    }

    @Refused("final method")
    static class FinalMethod {
        @WithLock("k")
        public final void work() { }
    }

    @Refused("static method")
    static class StaticMethod {
        @RunOnce("k")
        public static void work() { }
    }

    @Refused("final class")
    static final class FinalClass {
        @WithLock("k")
        public void work() { }
    }

    @Refused("ApplicationRunner")
    static class LifecycleMethod {
        @jakarta.annotation.PostConstruct
        @WithLock("k")
        public void work() { }
    }

    @Refused("no key")
    static class NoKey {
        @WithLock({})
        public void work() { }
    }

    @Refused("key is empty")
    static class EmptyKey {
        @WithLock("")
        public void work() { }
    }

    @Refused("#userId is not one of the parameters [id]")
    static class UnknownVariable {
        @WithLock("k:#{#userId}")
        public void work(long id) { }
    }

    @Refused("#userId is not one of the parameters [id]")
    @Lazy
    static class LazyBean {
        @WithLock("k:#{#userId}")
        public void work(long id) { }
    }

    @Refused("write #{#id}")
    static class NoBraces {
        @WithLock("'k:' + #id")
        public void work(long id) { }
    }

    @Refused("write #{#id}")
    static class OnlyBraces {
        @RunOnce("k:{id}")
        public void work(long id) { }
    }

    @Refused("write #id")
    static class NoHash {
        @WithLock("k:#{id}")
        public void work(long id) { }
    }

    @Refused("no public property number")
    static class UnknownProperty {
        @WithLock("k:#{#team.number}")
        public void work(Team team) { }
    }

    @Refused("no bean @keys")
    static class UnknownBean {
        @WithLock("k:#{@keys.of(#id)}")
        public void work(long id) { }
    }

    @Refused("cannot be parsed")
    static class BadSyntax {
        @WithLock("k:#{#id")
        public void work(long id) { }
    }

    @Refused("placeholder 'id'")
    static class UnknownPlaceholder {
        @WithLock("k:${id}")
        public void work(long id) { }
    }

    @Refused("with its unit")
    static class NoUnit {
        @WithLock(value = "k", waitFor = "30")
        public void work() { }
    }

    @Refused("keep must be")
    static class NegativeTime {
        @RunOnce(value = "k", keep = "-1s")
        public void work() { }
    }

    @Refused("not both")
    static class SharedPermits {
        @WithLock(value = "k", shared = true, permits = 2)
        public void work() { }
    }

    @Refused("void method")
    static class SkipWithResult {
        @WithLock(value = "k", skipIfBusy = true)
        public String work() {
            return null;
        }
    }

    @Refused("twice")
    static class TwoLocks {
        @Composed
        @WithLock("k")
        public void work() { }
    }

    @Refused("different keys")
    static class SameKeyForBoth {
        @RunOnce("k")
        @WithLock("k")
        public void work() { }
    }

    @Refused("remove skipIfBusy")
    static class SkippedRun {
        @RunOnce("run")
        @WithLock(value = "k", skipIfBusy = true)
        public void work() { }
    }

    @Refused("suspend function")
    static class Suspend {
        @WithLock("k")
        public void work(Continuation<String> continuation) { }
    }

    @Refused("a CompletableFuture")
    static class ReturnsFuture {
        @WithLock("k")
        public Future<String> work() {
            return null;
        }
    }

    @Refused("a CompletableFuture")
    static class ReturnsMono {
        @WithLock("k")
        public Mono<String> work() {
            return null;
        }
    }

    @Refused("a CompletableFuture")
    static class ReturnsFlux {
        @WithLock("k")
        public Flux<String> work() {
            return null;
        }
    }

    @Refused("a CompletableFuture")
    static class ReturnsStream {
        @WithLock("k")
        public Stream<String> work() {
            return null;
        }
    }

    @Refused("a CompletableFuture")
    static class ReturnsCallable {
        @WithLock("k")
        public Callable<String> work() {
            return null;
        }
    }

    @Refused("a CompletableFuture")
    static class ReturnsDeferredResult {
        @WithLock("k")
        public DeferredResult<String> work() {
            return null;
        }
    }

    @Refused("a CompletableFuture")
    static class ReturnsLazyBody {
        @WithLock("k")
        public ResponseEntity<Flux<String>> work() {
            return null;
        }
    }

    @Refused("result's own type")
    static class UnknownResultType {
        @RunOnce("k")
        public <T> List<T> work() {
            return null;
        }
    }

    @Refused("return its body")
    static class ResponseAsResult {
        @RunOnce("k")
        public ResponseEntity<String> work() {
            return null;
        }
    }

    @Refused("private method")
    static class PrivateHandler {
        @JobHandler("t")
        private void work() { }
    }

    @Refused("must not be @Async")
    static class AsyncHandler {
        @Async
        @JobHandler("t")
        public void work() { }
    }

    @Refused("one payload")
    static class TwoPayloads {
        @JobHandler("t")
        public void work(String text, byte[] bytes) { }
    }

    @Refused("empty")
    static class EmptyJobType {
        @JobHandler("")
        public void work() { }
    }

    static Stream<Class<?>> mistakes() {
        return Arrays.stream(StartupTest.class.getDeclaredClasses())
                .filter(type -> type.isAnnotationPresent(Refused.class));
    }

    @ParameterizedTest
    @MethodSource("mistakes")
    void failsWithTheMethodAndTheRemedy(Class<?> bean) {
        assertThat(new App(bean).startFailure())
                .contains(bean.getName() + ".work: ", bean.getAnnotation(Refused.class).value());
    }

    @Test
    void namesTheCompilerFlagIfParameterNamesAreMissing() throws NoSuchMethodException {
        // The JDK is compiled without -parameters.
        Method method = String.class.getMethod("concat", String.class);
        Parameters parameters = new Parameters(method, method.getParameterTypes());
        Expressions expressions = new Expressions(new AnnotationConfigApplicationContext().getBeanFactory());
        assertThatThrownBy(() -> new Template("k:#{#str}", parameters, expressions))
                .hasMessageContaining("-parameters");
        assertThat(new Template("k:#{#p0}", parameters, expressions).key(new Object[] {"x"})).isEqualTo("k:x");
    }

    static class Early {
        @WithLock("k")
        public void work() { }
    }

    static class NeedsEarly implements BeanPostProcessor, Ordered {
        NeedsEarly(Early early) {
        }

        @Override
        public int getOrder() {
            return 0;
        }
    }

    @Test
    void refusesABeanThatIsMadeTooEarlyForAProxy() {
        assertThat(new App(Early.class, NeedsEarly.class).startFailure()).contains("Early.work", "no proxy", "@Lazy");
    }

    @Test
    void needsAValidUrl() {
        assertThat(new App().with("onelock.url=").startFailure()).contains("onelock.url is not set");
        assertThat(new App().with("onelock.url=nosuch://").startFailure()).contains("nosuch");
    }

    @Test
    void passesTheLeaseToTheStore() {
        try (App app = new App().with("onelock.lease=7s", "onelock.timeout=1s").start()) {
            assertThat(app.store().lease()).hasSeconds(7);
        }
    }
}
