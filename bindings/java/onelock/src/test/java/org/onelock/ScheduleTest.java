package org.onelock;

import java.io.IOException;
import java.time.Instant;
import java.time.LocalDate;
import java.time.ZoneId;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.onelock.testing.Wait.eventually;

class ScheduleTest extends StoreFixture {
    /** Once a year, about half a year from now, so that no scheduled time passes during a test. */
    private static final String YEARLY = "0 0 1 " + LocalDate.now().plusMonths(6).getMonthValue() + " *";

    @OnEachStore
    void eachTimeRunsOnceAndIsRecorded(String name) throws Exception {
        Onelock store = open(name);
        ScheduleRequest request = store.schedule("report", YEARLY).zone(ZoneId.of("Europe/Berlin"));
        assertThat(store.history("report")).isEmpty();
        assertThat(runAll(threads, 4, () -> request.runIfDue((run, grant) -> grant.check()))).containsOnlyOnce(true);
        History history = contender(store).history("report").orElseThrow();
        assertThat(history.runs()).extracting(Run::state).containsExactly(Run.State.SUCCEEDED);
        assertThat(history.zone()).isEqualTo("Europe/Berlin");
        assertThat(history.next()).isAfter(Instant.now());
        assertThat(history.lastSuccess()).isNotNull();
        assertThat(store.histories()).extracting(History::key).containsExactly("report");
    }

    @OnEachStore
    void aRunningScheduleTakesOverAFailedAttempt(String name) throws Exception {
        Onelock store = open(name);
        assertThatThrownBy(() -> store.schedule("report", YEARLY).attempts(2).runIfDue((run, grant) -> {
            throw new IOException("disk full");
        })).isInstanceOf(IOException.class);
        CompletableFuture<Run> retried = new CompletableFuture<>();
        BackgroundTask task =
                contender(store).schedule("report", YEARLY).attempts(2).start((run, grant) -> retried.complete(run));
        assertThat(retried.get().attempt()).isEqualTo(2);
        task.close();
        assertThat(task.ended()).isCompleted();
        List<Run> runs = store.history("report").orElseThrow().runs();
        assertThat(runs).extracting(Run::state).containsExactly(Run.State.SUCCEEDED, Run.State.FAILED);
        assertThat(runs.get(1).message()).contains("disk full");
    }

    @OnEachStore
    void closingTheStoreEndsASchedule(String name) throws Exception {
        Onelock store = open(name);
        List<Run> runs = new CopyOnWriteArrayList<>();
        BackgroundTask task = store.schedule("report", YEARLY).start((run, grant) -> runs.add(run));
        eventually(() -> store.history("report").isPresent());
        store.close();
        task.ended().get();
        assertThat(runs).isEmpty();
    }
}
