package org.onelock.internal.memory;

import java.time.Instant;
import java.time.ZoneId;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.onelock.History;
import org.onelock.Onelock;
import org.onelock.ScheduleRequest;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.catchThrowable;

class CronTest {
    private static final ZoneId BERLIN = ZoneId.of("Europe/Berlin");

    private static List<String> timesAfter(String expression, String moment) {
        Cron cron = new Cron(expression, BERLIN);
        List<Instant> times = Stream.iterate(cron.next(Instant.parse(moment)), cron::next).limit(2).toList();
        assertThat(cron.latest(times.get(1).minusMillis(1))).isEqualTo(times.get(0));
        return times.stream().map(Instant::toString).toList();
    }

    @Test
    void daylightSavingIsAsInDebiansCron() {
        assertThat(timesAfter("30 2 * * *", "2026-03-28T12:00:00Z"))
                .containsExactly("2026-03-29T01:00:00Z", "2026-03-30T00:30:00Z");
        assertThat(timesAfter("30 2 * * *", "2026-10-24T12:00:00Z"))
                .containsExactly("2026-10-25T00:30:00Z", "2026-10-26T01:30:00Z");
        assertThat(timesAfter("30 * * * *", "2026-10-25T00:00:00Z"))
                .containsExactly("2026-10-25T00:30:00Z", "2026-10-25T01:30:00Z");
    }

    private static String randomField(Random random, int least, int most) {
        int a = least + random.nextInt(most - least + 2);
        int b = least + random.nextInt(most - least + 1);
        List<String> forms = List.of("*", "*", "?", "" + a, a + "," + b, Math.min(a, b) + "-" + Math.max(a, b),
                "*/" + (1 + b), a + "/3", b + "-" + a, most == 12 ? "Feb-nov/2" : most == 7 ? "fri-sun" : "*");
        return forms.get(random.nextInt(forms.size()));
    }

    /** The C library tells its latest and next time through a schedule's history. */
    @Test
    void itAgreesWithTheCLibrary() throws Exception {
        Random random = new Random(1);
        List<String> zones = List.of("UTC", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kolkata");
        int accepted = 0;
        try (Onelock store = Onelock.open("memory://")) {
            for (int round = 0; round < 300; round++) {
                String expression = String.join(" ", randomField(random, 0, 59), randomField(random, 0, 23),
                        randomField(random, 1, 31), randomField(random, 1, 12), randomField(random, 0, 7));
                ZoneId zone = ZoneId.of(zones.get(random.nextInt(zones.size())));
                ScheduleRequest request = store.schedule("k", expression).zone(zone);
                if (catchThrowable(() -> new Cron(expression, zone)) != null) {
                    assertThatIllegalArgumentException().as(expression)
                            .isThrownBy(() -> request.runIfDue((run, grant) -> { }));
                    continue;
                }
                Cron cron = new Cron(expression, zone);
                Instant before = Instant.now().minusSeconds(1);
                request.runIfDue((run, grant) -> { });
                History history = store.history("k").orElseThrow();
                Instant after = Instant.now().plusSeconds(1);
                assertThat(history.next()).as("%s in %s", expression, zone).isIn(cron.next(before), cron.next(after));
                assertThat(history.runs().get(0).scheduled()).as("%s in %s", expression, zone)
                        .isIn(cron.latest(before.plusSeconds(10)), cron.latest(after.plusSeconds(10)));
                store.forget("k");
                accepted++;
            }
        }
        assertThat(accepted).isBetween(100, 290);
    }
}
