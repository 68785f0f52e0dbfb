package org.onelock;

import java.time.Duration;
import java.time.ZoneOffset;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

class BadInputTest extends StoreFixture {
    private static void assertRefused(String cause, Runnable call) {
        assertThatIllegalArgumentException().isThrownBy(call::run).withMessageContaining(cause);
    }

    @ParameterizedTest
    @ValueSource(strings = {"memory", "java-memory"})
    void itIsRefusedWithItsCause(String name) {
        Onelock store = open(name);
        assertRefused("1 to 1024 keys, not 0", store::lock);
        assertRefused("not 1025", () -> store.lock(Collections.nCopies(1025, "k")));
        assertRefused("key is null", () -> store.lock("a", null));
        assertRefused("key is empty", () -> store.lock(""));
        assertRefused("NUL", () -> store.lock("a\0b"));
        assertRefused("surrogate", () -> store.lock("a\ud83d"));
        assertRefused("surrogate", () -> store.once("\ude00a"));
        assertRefused("514 bytes", () -> store.status("é".repeat(257)));
        LockRequest request = store.lock("k");
        assertRefused("wait must be from 0", () -> request.waitFor(Duration.ofMillis(-1)));
        assertRefused("maxHold must be more than 0", () -> request.maxHold(Duration.ZERO));
        assertRefused("longer than maxHold", () -> request.minHold(HOUR).maxHold(Duration.ofSeconds(1)));
        assertRefused("permits must be", () -> request.permits(0));
        assertRefused("not both", () -> request.permits(2).shared());
        assertRefused("label is too long", () -> request.label("x".repeat(129)));
        assertRefused("every cannot", () -> store.once("k").every(HOUR).atMostOnce());
        assertRefused("five fields", () -> store.schedule("k", "0 0 3 * * *").start((run, grant) -> { }));
        assertRefused("hour cannot be \"24\"", () -> store.schedule("k", "0 24 * * *").start((run, grant) -> { }));
        assertRefused("does not exist", () -> store.schedule("k", "0 0 30 2 *").start((run, grant) -> { }));
        assertRefused("offset", () -> store.schedule("k", "@daily").zone(ZoneOffset.ofHours(2)));
    }

    @ParameterizedTest
    @ValueSource(strings = {"memory", "java-memory"})
    void theLimitsCanBeReached(String name) {
        Onelock store = open(name);
        List<String> keys = IntStream.range(0, 1024).mapToObj(i -> String.format("%0512d", i)).toList();
        try (Hold hold = store.lock(keys).label("x".repeat(128)).owner("x".repeat(127))
                .waitFor(Duration.ofSeconds(Long.MAX_VALUE)).acquire()) {
            assertThat(store.list("")).hasSize(1024);
        }
    }

    @Test
    void aWrongUrlIsRefusedAtOnce() {
        assertRefused("unknown URL scheme", () -> Onelock.open("reddis://localhost"));
        assertRefused("tll", () -> Onelock.open("memory://?tll=1s"));
        assertRefused("ttl", () -> Onelock.builder("memory://").lease(Duration.ofMillis(1)).open());
    }
}
