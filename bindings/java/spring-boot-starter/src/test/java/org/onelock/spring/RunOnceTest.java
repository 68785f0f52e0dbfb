package org.onelock.spring;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.onelock.CancelledException;
import org.onelock.Codec;
import org.onelock.Hold;
import org.onelock.LockBusyException;
import org.onelock.MismatchException;
import org.onelock.ResultNotKeptException;
import org.onelock.Work;
import org.onelock.testing.Wait;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.core.ParameterizedTypeReference;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

@ExtendWith(OutputCaptureExtension.class)
class RunOnceTest {
    record Account(long id, String email) {
    }

    interface Shape {
    }

    record Square(int side) implements Shape {
    }

    abstract static class Finder<T> {
        @RunOnce("all:#{#key}")
        public Map<String, List<T>> all(String key, Supplier<Map<String, List<T>>> body) {
            return body.get();
        }
    }

    static class Accounts extends Finder<Account> {
        @RunOnce("r:#{#key}")
        public Account register(String key, Supplier<Account> body) {
            return body.get();
        }

        @RunOnce(value = "r:#{#key}", waitFor = "0", fingerprint = "#{#request}")
        public Account registerNow(String key, List<Account> request) {
            return request.get(0);
        }

        @RunOnce("o:#{#key}")
        public Optional<Account> find(String key, Supplier<Optional<Account>> body) {
            return body.get();
        }

        @RunOnce(value = "v:#{#key}", keep = "${test.keep:1h}")
        public void send(String key, Runnable body) {
            body.run();
        }

        @RunOnce(value = "brief", keep = "50ms")
        public long next(AtomicLong count) {
            return count.incrementAndGet();
        }

        @RunOnce("f:#{#key}")
        public CompletableFuture<Account> later(String key, CompletableFuture<Account> stage) {
            return stage;
        }

        @RunOnce("shape")
        public Shape shape() {
            return new Square(2);
        }

        @RunOnce("b:#{#key}")
        @WithLock("lock:#{#key}")
        public List<String> both(String key, Supplier<List<String>> body) {
            return body.get();
        }
    }

    private static final Account ANN = new Account(1, "ann@example.org");
    private static final Account BOB = new Account(2, "bob@example.org");

    private final AtomicInteger runs = new AtomicInteger();
    private App app;
    private Accounts accounts;

    boolean nativeCode() {
        return true;
    }

    @BeforeEach
    void start() {
        app = new App(Accounts.class, Reports.class).nativeCode(nativeCode()).start();
        accounts = app.get(Accounts.class);
    }

    @AfterEach
    void stop() {
        app.close();
    }

    @Test
    void concurrentDuplicatesGetTheResultOfOneRun() {
        List<CompletableFuture<Account>> calls = IntStream.range(0, 8).mapToObj(i -> App.inThread(
                () -> accounts.register("a", () -> new Account(runs.incrementAndGet(), ANN.email())))).toList();
        assertThat(calls.stream().map(CompletableFuture::join)).containsOnly(ANN);
        assertThat(app.get(Reports.class).all).hasSize(8).containsOnlyOnce("ran r:#{#key} OK")
                .contains("skipped r:#{#key} OK");
    }

    @Test
    void runsOnTheCallingThreadUnderItsKey() {
        Thread caller = Thread.currentThread();
        assertThat(accounts.register("a", () -> Thread.currentThread() == caller && Locks.current().isHeld()
                && app.held("r:a") ? ANN : BOB)).isEqualTo(ANN);
    }

    @Test
    void keepsGenericOptionalNullAndVoidResults() {
        accounts.all("a", () -> Map.of("x", List.of(ANN)));
        assertThat(accounts.all("a", Map::of)).isEqualTo(Map.of("x", List.of(ANN)));
        accounts.find("some", () -> Optional.of(ANN));
        assertThat(accounts.find("some", Optional::empty)).contains(ANN);
        accounts.find("none", Optional::empty);
        assertThat(accounts.find("none", () -> Optional.of(BOB))).isEmpty();
        accounts.register("null", () -> null);
        assertThat(accounts.register("null", () -> BOB)).isNull();
        accounts.send("a", runs::incrementAndGet);
        accounts.send("a", runs::incrementAndGet);
        assertThat(runs).hasValue(1);
    }

    @Test
    void sharesPlainJsonWithOtherLanguages() {
        accounts.register("a", () -> ANN);
        assertThat(app.store().once("r:a", Codec.text()).<RuntimeException>call(grant -> "none"))
                .isEqualTo("{\"id\":1,\"email\":\"ann@example.org\"}");
        app.store().once("r:b", Codec.text()).call(grant -> "{\"email\":\"bob@example.org\",\"id\":2,\"new\":0}");
        assertThat(accounts.register("b", () -> ANN)).isEqualTo(BOB);
    }

    @Test
    void runsAgainAfterAFailureOrOnceTheResultHasExpired() {
        RuntimeException failure = new LockBusyException("from the method");
        assertThatThrownBy(() -> accounts.register("a", () -> {
            throw failure;
        })).isSameAs(failure);
        assertThat(app.get(Reports.class).all).containsExactly("ran r:#{#key} FAILED");
        assertThat(accounts.registerNow("a", List.of(BOB))).isEqualTo(BOB);
        AtomicLong count = new AtomicLong();
        Wait.eventually(() -> accounts.next(count) == 2);
    }

    @Test
    void refusesAnotherFingerprint() {
        accounts.registerNow("a", List.of(ANN));
        assertThat(accounts.registerNow("a", List.of(ANN))).isEqualTo(ANN);
        assertThatThrownBy(() -> accounts.registerNow("a", List.of(BOB))).isInstanceOf(MismatchException.class);
    }

    @Test
    void aStageIsRecordedWhenItCompletes() {
        CompletableFuture<Account> stage = new CompletableFuture<>();
        CompletableFuture<Account> first = accounts.later("a", stage);
        assertThat(app.held("f:a")).isTrue();
        stage.complete(ANN);
        assertThat(first.join()).isEqualTo(ANN);
        assertThat(accounts.later("a", new CompletableFuture<>())).isCompletedWithValue(ANN);
        assertThatThrownBy(accounts.later("b", CompletableFuture.failedFuture(new IOException()))::join)
                .hasCauseInstanceOf(IOException.class);
        assertThat(accounts.later("b", CompletableFuture.completedFuture(BOB)).join()).isEqualTo(BOB);
    }

    @Test
    void anInterruptEndsTheWaitAndLeavesNothingHeld() {
        Thread caller = Thread.currentThread();
        try (Hold other = app.store().lock("r:a").acquire()) {
            App.inThread(() -> {
                Wait.eventually(() -> caller.getState() == Thread.State.TIMED_WAITING);
                caller.interrupt();
                return true;
            });
            assertThatThrownBy(() -> accounts.register("a", () -> ANN)).isInstanceOf(CancelledException.class);
            assertThat(Thread.interrupted()).isTrue();
        }
        assertThat(accounts.register("a", () -> BOB)).isEqualTo(BOB);
    }

    @Test
    void saysAtTheFirstRunThatAResultCannotBeReadBack(CapturedOutput output) {
        Locks locks = app.get(Locks.class);
        // Each site is reported once in a JVM, so each engine's run needs a lambda of its own.
        Work<Shape, RuntimeException> work = nativeCode() ? grant -> new Square(2) : grant -> new Square(3);
        locks.runOnce("shape", Shape.class).call(work);
        assertThat(output).contains("cannot be read from JSON");
        assertThatThrownBy(accounts::shape).isInstanceOf(ResultNotKeptException.class);
    }

    @Test
    void withBothAnnotationsADuplicateTakesNoLock() {
        assertThat(accounts.both("a", app::heldKeys)).containsExactly("b:a", "lock:a");
        try (Hold other = app.store().lock("lock:a").acquire()) {
            assertThat(accounts.both("a", List::of)).containsExactly("b:a", "lock:a");
        }
    }

    @Test
    void failsAtOnceInsteadOfWaitingForItsOwnCaller() {
        WithLockRequest lock = app.get(Locks.class).withLock("r:a");
        assertThatThrownBy(() -> accounts.register("a", () -> accounts.register("a", () -> ANN)))
                .hasMessageContaining("its own caller");
        assertThatThrownBy(() -> accounts.register("a", () -> lock.call(grant -> ANN)))
                .hasMessageContaining("different keys");
        assertThatThrownBy(() -> lock.call(grant -> accounts.register("a", () -> ANN)))
                .hasMessageContaining("different keys");
    }

    @Test
    void lambdasKeepTypedResults() {
        Locks locks = app.get(Locks.class);
        RunOnceRequest<List<Account>> request = locks.runOnce("l", new ParameterizedTypeReference<>() { });
        request.call(grant -> List.of(ANN));
        assertThat(request.<RuntimeException>call(grant -> List.of(BOB))).containsExactly(ANN);
        assertThatThrownBy(() -> request.run(grant -> { })).hasMessageContaining("call(...)");
        locks.runOnce("v").run(grant -> runs.incrementAndGet());
        locks.runOnce("v").run(grant -> runs.incrementAndGet());
        assertThat(runs).hasValue(1);
    }
}
