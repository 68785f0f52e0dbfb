package org.onelock.spring;

import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledForJreRange;
import org.junit.jupiter.api.condition.JRE;
import org.onelock.Grant;
import org.onelock.Hold;
import org.onelock.LockBusyException;
import org.onelock.LockLostException;
import org.onelock.testing.Wait;
import org.springframework.core.task.VirtualThreadTaskExecutor;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

class WithLockTest {
    record Team(long id) {
    }

    static class Teams {
        @WithLock({"user:#{#userId}", "team:#{#team.id}"})
        public <T> T join(long userId, Team team, Supplier<T> body) {
            return body.get();
        }

        @WithLock(value = "k:#{#key}", waitFor = "${test.wait:0}")
        public <T> T now(String key, Supplier<T> body) {
            return body.get();
        }

        @WithLock(value = "k:#{#key}", waitFor = "forever")
        public <T> T patiently(String key, Supplier<T> body) {
            return body.get();
        }

        @WithLock(value = "k:#{#key}", waitFor = "0")
        public CompletionStage<String> later(String key, CompletionStage<String> stage) {
            return stage;
        }

        @WithLock(value = "k:#{#key}", maxHold = "50ms", label = "${test.label:brief}")
        public void briefly(String key, Runnable body) {
            body.run();
        }

        @WithLock(value = "k:#{#key}", shared = true, waitFor = "0")
        public <T> T reading(String key, Supplier<T> body) {
            return body.get();
        }

        @WithLock(value = "k:#{#key}", permits = 2, waitFor = "0")
        public <T> T twoAtMost(String key, Supplier<T> body) {
            return body.get();
        }

        @WithLock(value = "k:#{#key}", skipIfBusy = true, minHold = "1m")
        public void periodic(String key, Runnable body) {
            body.run();
        }

        @WithLock("k:checked")
        public void failChecked() throws IOException {
            throw new IOException("disk");
        }

        public Grant callOnThis() {
            return now("this", Locks::current);
        }
    }

    private App app;
    private Teams teams;
    private int counter;

    boolean nativeCode() {
        return true;
    }

    @BeforeEach
    void start() {
        app = new App(Teams.class, Reports.class).nativeCode(nativeCode()).start();
        teams = app.get(Teams.class);
    }

    @AfterEach
    void stop() {
        app.close();
    }

    @Test
    void holdsAllKeysDuringTheCall() {
        assertThat(teams.join(7, new Team(42), app::heldKeys)).containsExactly("team:42", "user:7");
        assertThat(app.heldKeys()).isEmpty();
        String template = "user:#{#userId},team:#{#team.id}";
        assertThat(app.get(Reports.class).all).containsExactly("waited " + template + " OK", "released " + template);
    }

    private void countOn(Executor threads) {
        IntStream.range(0, 200).mapToObj(i -> CompletableFuture.runAsync(() -> teams.patiently("n", () -> {
            int before = counter;
            Thread.yield();
            return teams.now("n", () -> counter = before + 1);
        }), threads)).toList().forEach(CompletableFuture::join);
        assertThat(counter).isEqualTo(200);
    }

    @Test
    void excludesOtherThreadsAndLetsNestedCallsIn() {
        ExecutorService pool = Executors.newFixedThreadPool(8);
        countOn(pool);
        pool.shutdown();
    }

    @Test
    @EnabledForJreRange(min = JRE.JAVA_21)
    void excludesVirtualThreads() {
        countOn(new VirtualThreadTaskExecutor());
    }

    @Test
    void throwsBusyWithoutRunning() {
        try (Hold other = app.store().lock("k:a").acquire()) {
            assertThatThrownBy(() -> teams.now("a", () -> counter++)).isInstanceOf(LockBusyException.class);
        }
        assertThat(counter).isZero();
        assertThat(app.get(Reports.class).all).containsExactly("waited k:#{#key} BUSY");
    }

    @Test
    void passesACheckedExceptionOnAndReleases() {
        assertThatThrownBy(teams::failChecked).isExactlyInstanceOf(IOException.class);
        assertThat(app.heldKeys()).isEmpty();
    }

    @Test
    void aLossIsItsOwnException() {
        assertThatThrownBy(() -> teams.briefly("a", () -> Wait.eventually(() -> !Locks.current().isHeld())))
                .isInstanceOf(LockLostException.class);
        assertThat(app.get(Reports.class).all).endsWith("lost k:#{#key}");
    }

    @Test
    void sharedHoldsAndPermitsLetOthersIn() {
        assertThat(teams.reading("a", () -> App.inThread(() -> teams.reading("a", () -> 2)).join())).isEqualTo(2);
        Throwable third = teams.twoAtMost("b", () -> App.inThread(() -> teams.twoAtMost("b",
                () -> App.inThread(() -> catchThrowable(() -> teams.twoAtMost("b", () -> 3))).join())).join());
        assertThat(third).isInstanceOf(LockBusyException.class);
    }

    @Test
    void aSharedHoldCannotBecomeExclusive() {
        assertThat(teams.now("a", () -> teams.reading("a", () -> 1)).intValue()).isEqualTo(1);
        assertThatThrownBy(() -> teams.reading("a", () -> teams.now("a", () -> 1)))
                .hasMessageContaining("make the first lock exclusive");
    }

    @Test
    void skipsACallWithinTheMinimumHold() {
        teams.periodic("a", () -> counter++);
        teams.periodic("a", () -> counter++);
        assertThat(counter).isEqualTo(1);
    }

    @Test
    void currentHasTheTokenAndThrowsAfterACallOnThis() {
        assertThat(teams.now("a", () -> Locks.current().token() == app.store().status("k:a").token())).isTrue();
        assertThatThrownBy(teams::callOnThis).hasMessageContaining("`this`").hasMessageContaining("Locks.withLock");
    }

    @Test
    void aLambdaEntersTheKeyOfAnAnnotation() {
        WithLockRequest request = app.get(Locks.class).withLock("k:a", "k:b").waitFor(Duration.ZERO).name("pair");
        List<String> held = teams.now("a", () -> request.call(grant -> app.heldKeys()));
        assertThat(held).containsExactly("k:a", "k:b");
        assertThat(app.heldKeys()).isEmpty();
        assertThat(app.get(Reports.class).all).contains("released pair");
        assertThatThrownBy(() -> request.permits(0)).isInstanceOf(IllegalArgumentException.class);
    }

    @Test
    void aStageKeepsTheLockAgainstTheNextCallOnItsThread() {
        CompletableFuture<String> stage = new CompletableFuture<>();
        CompletableFuture<String> result = teams.later("a", stage).toCompletableFuture();
        assertThatThrownBy(() -> teams.now("a", () -> 1)).isInstanceOf(LockBusyException.class);
        assertThatThrownBy(Locks::current).isInstanceOf(IllegalStateException.class);
        App.inThread(() -> stage.complete("done"));
        assertThat(result.join()).isEqualTo("done");
        assertThat(app.heldKeys()).isEmpty();
    }

    @Test
    void aStageKeepsTheLockAgainstItsOwnCaller() {
        CompletableFuture<String> stage = new CompletableFuture<>();
        boolean doneBeforeEntry = teams.now("outer", () -> {
            teams.later("a", stage);
            assertThatThrownBy(() -> teams.now("a", () -> 1)).isInstanceOf(LockBusyException.class);
            Thread caller = Thread.currentThread();
            App.inThread(() -> {
                Wait.eventually(() -> caller.getState() == Thread.State.TIMED_WAITING);
                return stage.complete("done");
            });
            return teams.patiently("a", stage::isDone);
        });
        assertThat(doneBeforeEntry).isTrue();
    }

    @Test
    void cancellingTheResultKeepsTheLockUntilTheStageFails() {
        CompletableFuture<String> stage = new CompletableFuture<>();
        teams.later("a", stage).toCompletableFuture().cancel(true);
        assertThat(app.held("k:a")).isTrue();
        stage.completeExceptionally(new IOException());
        assertThat(app.held("k:a")).isFalse();
    }

    @Test
    void aStageFailsIfItsHoldWasLost() {
        CompletableFuture<String> stage = new CompletableFuture<>();
        CompletableFuture<String> result = app.get(Locks.class).withLock("k").maxHold(Duration.ofMillis(20))
                .callStage(grant -> stage);
        Wait.eventually(() -> !app.held("k"));
        App.inThread(() -> stage.complete("late"));
        assertThatThrownBy(result::join).hasCauseInstanceOf(LockLostException.class);
    }

    @Test
    void refusesALazyResultThatTheDeclaredTypeHides() {
        assertThatThrownBy(() -> teams.now("a", () -> Stream.of(1))).hasMessageContaining("without the lock");
        assertThatThrownBy(() -> teams.later("a", null)).hasMessageContaining("returned null");
        assertThat(app.heldKeys()).isEmpty();
    }
}
