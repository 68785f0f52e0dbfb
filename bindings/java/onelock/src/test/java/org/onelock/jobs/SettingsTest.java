package org.onelock.jobs;

import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.onelock.Dispatcher;
import org.onelock.Jobs;
import org.onelock.NewJob;
import org.onelock.Onelock;
import org.onelock.OnelockException;
import org.onelock.Status;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

class SettingsTest {
    private static Onelock openMemory(boolean withNativeCode) {
        System.setProperty("onelock.native", String.valueOf(withNativeCode));
        try {
            return Onelock.open("memory://");
        } finally {
            System.clearProperty("onelock.native");
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aStoreWithoutJobsSaysSo(boolean withNativeCode) {
        try (Onelock store = openMemory(withNativeCode)) {
            Jobs jobs = store.jobs();
            Dispatcher.Builder builder = jobs.dispatcher().handle("t", job -> { });
            for (ThrowingCallable call : List.<ThrowingCallable>of(builder::start, builder::drain, jobs::counts,
                    () -> jobs.add(NewJob.of("t", "")), () -> jobs.pause("t"), () -> jobs.show(1))) {
                assertThatThrownBy(call).hasMessageContaining("has no jobs").isInstanceOfSatisfying(
                        OnelockException.class, failure -> assertThat(failure.status()).isEqualTo(Status.UNSUPPORTED));
            }
        }
    }

    @Test
    void badSettingsNameTheirCause(@TempDir Path directory) {
        Map<String, Consumer<Dispatcher.Builder>> mistakes = Map.of(
                "needs a handler", Dispatcher.Builder::start,
                "already has a handler", builder -> builder.handle("t", job -> { }).handle("t", job -> { }),
                "too long", builder -> builder.handle("t".repeat(129), job -> { }),
                "workers must be from 1 to 1024", builder -> builder.workers(0),
                "above the maximum", builder -> builder.handle("t", job -> { }).workers(2).minWorkers(3).start(),
                "retryDelay must be more than 0", builder -> builder.retryDelay(Duration.ZERO),
                "at most 64 types", builder -> {
                    for (int i = 0; i < 65; i++) {
                        builder.handle("t" + i, job -> { });
                    }
                    builder.start();
                });
        try (Onelock store = Onelock.open("file://" + directory)) {
            mistakes.forEach((cause, mistake) -> assertThatIllegalArgumentException()
                    .isThrownBy(() -> mistake.accept(store.jobs().dispatcher())).withMessageContaining(cause));
        }
    }
}
