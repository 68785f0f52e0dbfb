package org.onelock.spring;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.onelock.Onelock;
import org.springframework.beans.factory.annotation.Autowired;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

class KeysTest {
    enum Colour {
        RED;

        @Override
        public String toString() {
            return "rouge";
        }
    }

    record Member(long id, String email) {
    }

    record Upload(byte[] content) {
    }

    public static class Names {
        public String of(long id) {
            return "n" + id;
        }
    }

    static class Keys {
        @Autowired
        private Onelock store;

        private List<String> held() {
            return store.list("").stream().map(status -> status.key()).toList();
        }

        @WithLock("a:#{#value}:z")
        public List<String> of(Object value) {
            return held();
        }

        @WithLock({"#{#p0.email.toLowerCase()}", "${test.prefix}:#{@'keysTest.Names'.of(#a0.id)}", "#{'#'}{slot}"})
        public List<String> expressions(Member member) {
            return held();
        }

        @WithLock({"m:#{#members.![id]}", "e:#{#members.?[#this.id > 1].![email]}"})
        public List<String> projected(List<Member> members) {
            return held();
        }

        @WithLock("#{#first}:#{#second}")
        public List<String> pair(Object first, Object second) {
            return held();
        }

        @RunOnce("o:#{#value}")
        public void once(Object value) {
            throw new AssertionError("the method has run");
        }
    }

    private static App app;
    private static Keys keys;

    @BeforeAll
    static void start() {
        app = new App(Keys.class, Names.class).with("test.prefix=shop").start();
        keys = app.get(Keys.class);
    }

    @AfterAll
    static void stop() {
        app.close();
    }

    @Test
    void fillsInValuesPlaceholdersAndBeans() {
        assertThat(keys.of(Colour.RED)).containsExactly("a:RED:z");
        assertThat(keys.of(Optional.of(5))).containsExactly("a:5:z");
        assertThat(keys.of("#{1+1}${x}")).containsExactly("a:#{1+1}${x}:z");
        assertThat(keys.of(new Member(1, "a.Bc@de.org"))).containsExactly("a:Member[id=1, email=a.Bc@de.org]:z");
        assertThat(keys.expressions(new Member(3, "A@b"))).containsExactly("#{slot}", "a@b", "shop:n3");
    }

    @Test
    void aCollectionOrAnArrayGivesSeveralKeys() {
        assertThat(keys.of(List.of(2, 1, 2))).containsExactly("a:1:z", "a:2:z");
        assertThat(keys.of(new long[] {1, 2})).containsExactly("a:1:z", "a:2:z");
        assertThat(keys.projected(List.of(new Member(1, "x"), new Member(2, "y"))))
                .containsExactly("e:y", "m:1", "m:2");
    }

    static Stream<Arguments> refusedValues() {
        return Stream.of(
                Arguments.of(null, "#value is null"),
                Arguments.of(Optional.empty(), "#value is null"),
                Arguments.of(Arrays.asList(1, null), "#value is null"),
                Arguments.of("", "#value is empty"),
                Arguments.of(List.of(), "its collection is empty"),
                Arguments.of(Map.of("a", 1), "a map"),
                Arguments.of(new Object(), "identity"),
                Arguments.of(new byte[] {1}, "identity"),
                Arguments.of(new Upload(new byte[] {1}), "identity"),
                Arguments.of(List.of(new Names()), "identity"),
                Arguments.of("x".repeat(600), "too long"));
    }

    @ParameterizedTest
    @MethodSource("refusedValues")
    void refusesAValueThatIsNoKey(Object value, String reason) {
        assertThatThrownBy(() -> keys.of(value)).isInstanceOf(IllegalArgumentException.class)
                .hasMessageContaining(reason);
        assertThatThrownBy(() -> keys.once(value)).isInstanceOf(IllegalArgumentException.class);
    }

    @Test
    void namesTheExpressionThatFails() {
        assertThatThrownBy(() -> keys.expressions(null)).isInstanceOf(IllegalArgumentException.class)
                .hasMessageContaining("#p0.email.toLowerCase() cannot be evaluated");
        assertThatThrownBy(() -> keys.pair(List.of(1), List.of(2))).hasMessageContaining("second collection");
    }
}
