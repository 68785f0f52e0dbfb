package org.onelock.spring;

import com.fasterxml.jackson.annotation.JsonSubTypes;
import com.fasterxml.jackson.annotation.JsonTypeInfo;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.time.LocalDate;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.onelock.Codec;
import org.springframework.context.annotation.Bean;
import tools.jackson.databind.PropertyNamingStrategies;
import tools.jackson.databind.json.JsonMapper;
import static org.assertj.core.api.Assertions.assertThat;

class JsonTest {
    @JsonTypeInfo(use = JsonTypeInfo.Id.NAME)
    @JsonSubTypes(@JsonSubTypes.Type(value = Payment.class, name = "payment"))
    interface Entry {
    }

    record Payment(LocalDate dueDate) implements Entry {
    }

    /** Public, because its proxy is made in another class loader. */
    public static class Ledger {
        @RunOnce("k")
        public List<Entry> book(List<Entry> entries) {
            return entries;
        }
    }

    static class Mapper2 {
        @Bean
        ObjectMapper mapper() {
            return new ObjectMapper().findAndRegisterModules()
                    .setPropertyNamingStrategy(com.fasterxml.jackson.databind.PropertyNamingStrategies.KEBAB_CASE);
        }
    }

    static class Mapper3 {
        @Bean
        JsonMapper mapper() {
            return JsonMapper.builder().propertyNamingStrategy(PropertyNamingStrategies.SNAKE_CASE).build();
        }
    }

    private static String keptText(App unstarted) {
        try (App app = unstarted.start()) {
            List<Entry> entries = List.of(new Payment(LocalDate.of(2030, 1, 2)));
            app.get(Ledger.class).book(entries);
            assertThat(app.get(Ledger.class).book(List.of())).isEqualTo(entries);
            return app.store().once("k", Codec.text()).call(grant -> "none");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"tools.jackson", "com.fasterxml.jackson.databind"})
    void eitherJacksonKeepsTheSameText(String absent) {
        assertThat(keptText(new App(Ledger.class).without(absent)))
                .isEqualTo("[{\"@type\":\"payment\",\"dueDate\":\"2030-01-02\"}]");
    }

    @Test
    void usesTheApplicationsMapper() {
        assertThat(keptText(new App(Ledger.class, Mapper2.class))).contains("due-date");
        assertThat(keptText(new App(Ledger.class, Mapper3.class))).contains("due_date");
    }

    @Test
    void withoutJacksonTheStartFails() {
        assertThat(new App(Ledger.class).without("tools.jackson", "com.fasterxml").startFailure())
                .contains("@RunOnce", "Ledger.book", "spring-boot-starter-json");
    }
}
