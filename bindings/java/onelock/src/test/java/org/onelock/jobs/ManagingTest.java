package org.onelock.jobs;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;
import org.onelock.JobCounts;
import org.onelock.JobDetails;
import org.onelock.JobInfo;
import org.onelock.JobState;
import org.onelock.NewJob;
import org.onelock.PermanentJobFailure;
import org.onelock.testing.Servers;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

@ParameterizedClass
@MethodSource("stores")
class ManagingTest extends JobFixture {
    @Test
    void countsHaveEachTypeAndState() {
        addMany(5);
        jobs.dispatcher().handle("t", job -> {
            if (job.payloadText().compareTo("3") >= 0) {
                throw new PermanentJobFailure("no");
            }
        }).drain();
        jobs.cancel(jobs.add(NewJob.of("é", "")).id());
        jobs.addAll(List.of(NewJob.of("t", "").withDelay(HOUR), NewJob.of("u", "")));
        jobs.pause("t");

        assertThat(jobs.counts()).extracting(JobCounts::type).containsExactly("t", "u", "é");
        assertThat(jobs.counts("t")).isEqualTo(new JobCounts("t", true, 0, 1, 0, 3, 2, 0, Duration.ZERO));
        assertThat(jobs.counts("u").due()).isEqualTo(1);
        assertThat(jobs.counts("é").cancelled()).isEqualTo(1);
        assertThat(jobs.counts("none")).isEqualTo(new JobCounts("none", false, 0, 0, 0, 0, 0, 0, Duration.ZERO));
    }

    @Test
    void aJobIsShownAndListed() {
        byte[] payload = {0, -1, 7};
        long id = jobs.add(NewJob.of("t", payload).withKey("customer:7").withPriority(-3).withDelay(HOUR)).id();
        long other = jobs.add(NewJob.of("u", "")).id();
        jobs.cancel(other);

        JobDetails shown = jobs.show(id);
        assertThat(shown.payload()).isEqualTo(payload);
        assertThat(shown.key()).isEqualTo("customer:7");
        assertThat(shown.info()).isEqualTo(new JobInfo(id, "t", JobState.WAITING, 0, -3, shown.info().added(),
                shown.info().added().plus(HOUR), "", ""));
        assertThat(shown).isEqualTo(jobs.show(id));
        assertThat(jobs.list("t", null)).containsExactly(shown.info());
        assertThat(jobs.list(null, null)).extracting(JobInfo::id).containsExactly(id, other);
        assertThat(jobs.list(null, JobState.CANCELLED)).extracting(JobInfo::id).containsExactly(other);
    }

    @Test
    void jobsAreCancelledRetriedAndPurged() {
        long id = add("");
        addMany(3);
        jobs.add(NewJob.of("u", ""));
        jobs.cancel(id);
        jobs.retry(id);
        assertThat(info(id).state()).isEqualTo(JobState.WAITING);
        assertThat(jobs.cancelAll("t", null)).isEqualTo(4);
        assertThat(jobs.retryAll("t", null)).isZero();
        assertThat(jobs.retryAll(null, JobState.CANCELLED)).isEqualTo(4);
        assertThat(jobs.purge(null, null)).isZero();
        assertThat(jobs.purge(null, JobState.WAITING)).isEqualTo(5);
    }

    @Test
    void aPausedTypeRunsOnlyAfterItIsResumed() {
        long id = add("");
        jobs.pause("t");
        dispatcher().handle("t", job -> { }).drain();
        assertThat(info(id).state()).isEqualTo(JobState.WAITING);
        jobs.resume("t");
        dispatcher().handle("t", job -> { }).drain();
        assertThat(info(id).state()).isEqualTo(JobState.DONE);
    }

    @Test
    void aJobThatIsAddedOnAConnectionExistsOnlyAfterTheCommit() throws SQLException {
        assumeFalse(storeName.equals("file"), "file:// has no JDBC connection");
        try (Connection connection = DriverManager.getConnection(Servers.jdbcUrl(storeName))) {
            connection.setAutoCommit(false);
            jobs.addAll(connection, List.of(NewJob.of("t", "rolled back")));
            connection.rollback();
            long id = jobs.add(connection, NewJob.of("t", "committed")).id();
            assertThat(jobs.list("t", null)).isEmpty();
            connection.commit();
            assertThat(jobs.list("t", null)).extracting(JobInfo::id).containsExactly(id);
        }
    }

    @Test
    void badInputNamesItsCause() {
        assertThatIllegalArgumentException().isThrownBy(() -> jobs.show(987654321)).withMessageContaining("987654321");
        assertThatIllegalArgumentException().isThrownBy(() -> jobs.purge("t", JobState.RUNNING))
                .withMessageContaining("running");
        assertThatIllegalArgumentException().isThrownBy(() -> jobs.pause("a\0b")).withMessageContaining("NUL");
        assertThatIllegalArgumentException().isThrownBy(() -> jobs.list("", null)).withMessageContaining("empty");
    }
}
