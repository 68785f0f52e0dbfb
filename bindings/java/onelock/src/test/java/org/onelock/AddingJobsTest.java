package org.onelock;

import com.zaxxer.hikari.HikariDataSource;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.UUID;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.onelock.internal.jni.JobAdder;
import org.onelock.internal.jni.NativeEngine;
import org.onelock.testing.Servers;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.onelock.Database.ask;

class AddingJobsTest extends StoreFixture {
    private final String type = UUID.randomUUID().toString();
    private final NewJob job = NewJob.of(type, "");
    private NativeEngine engine;

    private void openEngine(String store) {
        open(store); // loads the native library
        engine = new NativeEngine(Servers.url(store), 0, 0);
    }

    @AfterEach
    void closeEngine() {
        if (engine != null) {
            engine.close();
        }
    }

    private int stored(Database database) throws SQLException {
        return database.count("onelock_jobs_v1 WHERE type = '" + type + "'");
    }

    @OnEachDriver
    void aJobExistsOnlyIfTheCallersTransactionCommits(Database database) throws Exception {
        openEngine(database.store());
        try (HikariDataSource pool = database.pool(1, false, "REPEATABLE_READ");
                Connection connection = pool.getConnection()) {
            JobAdder.add(engine, connection, List.of(job));
            connection.rollback();
            List<JobReceipt> receipts = JobAdder.add(engine, connection,
                    List.of(job, job.withUniqueKey("u"), job.withUniqueKey("u").withKey("k"), job.withKey("k")));
            assertThat(stored(database)).isZero();
            connection.commit();
            assertThat(receipts).extracting(JobReceipt::added).containsExactly(true, true, false, true);
            assertThat(receipts.get(2).id()).isEqualTo(receipts.get(1).id());
            open(database.store()).transaction(connection, "k")
                    .run(transaction -> JobAdder.add(engine, connection, List.of(job)));
        }
        assertThat(stored(database)).isEqualTo(4);
    }

    @OnEachDriver
    void everySettingAndTheLargestPayloadAreStored(Database database) throws Exception {
        openEngine(database.store());
        byte[] payload = new byte[1 << 20];
        new Random(1).nextBytes(payload);
        List<NewJob> full = List.of(NewJob.of(type, payload).withDelay(Duration.ofDays(100)).withPriority(-7)
                .withMaxAttempts(9).withTimeLimit(Duration.ofSeconds(5)));
        try (Connection connection = database.connect(); PreparedStatement select = connection.prepareStatement(
                "SELECT payload, concat_ws(' ', due_ms - added_ms, priority, max_attempts, limit_ms)"
                        + " FROM onelock_jobs_v1 WHERE id = ?")) {
            for (List<JobReceipt> added : List.of(JobAdder.add(engine, full), JobAdder.add(engine, connection, full))) {
                select.setLong(1, added.get(0).id());
                ResultSet row = select.executeQuery();
                assertThat(row.next()).isTrue();
                assertThat(Arrays.mismatch(row.getBytes(1), payload)).isEqualTo(-1);
                assertThat(row.getString(2)).isEqualTo("8640000000 -7 9 5000");
            }
            long id = JobAdder.add(engine, connection, List.of(job.withKey("'; ? é"))).get(0).id();
            assertThat(ask(connection, "SELECT length(job_key) FROM onelock_job_keys_v1 WHERE job_id = " + id))
                    .isEqualTo("7");
        }
    }

    @OnEachDriver
    void concurrentAddsWithOneUniqueKeyMakeOneJob(Database database) throws Exception {
        openEngine(database.store());
        List<JobReceipt> receipts = runAll(threads, 4, () -> {
            try (Connection connection = database.connect()) {
                return JobAdder.add(engine, connection, List.of(job.withUniqueKey("u"))).get(0);
            }
        });
        assertThat(receipts).filteredOn(JobReceipt::added).hasSize(1);
        assertThat(receipts).extracting(JobReceipt::id).containsOnly(receipts.get(0).id());
    }

    @OnEachDriver
    void moreJobsThanOneBatchGetTheirReceiptsInOrder(Database database) throws Exception {
        openEngine(database.store());
        List<NewJob> jobs = IntStream.range(0, 1001).mapToObj(job::withPriority).toList();
        try (Connection connection = database.connect()) {
            connection.setAutoCommit(false);
            assertThat(JobAdder.add(engine, connection, jobs).stream().map(JobReceipt::id).toList())
                    .hasSize(1001).isSorted().doesNotHaveDuplicates();
            assertThat(JobAdder.add(engine, connection, List.of())).isEmpty();
            connection.commit();
        }
        assertThat(stored(database)).isEqualTo(1001);
    }

    @OnEachDriver
    void aFailureNamesItsCause(Database database) throws Exception {
        openEngine(database.store());
        try (Connection connection = database.connect();
                Connection other = (database.isPostgres() ? new Database("mariadb", "mariadb")
                        : new Database("postgres", "postgresql")).connect()) {
            assertThatThrownBy(() -> JobAdder.add(engine, other, List.of(job)))
                    .isInstanceOf(IllegalArgumentException.class).hasMessageContaining("not a connection to");
            ask(connection, "START TRANSACTION READ ONLY");
            assertThatThrownBy(() -> JobAdder.add(engine, connection, List.of(job)))
                    .hasMessageContaining("transaction is read-only").isInstanceOfSatisfying(
                            SQLException.class, failure -> assertThat(failure.getSQLState()).isEqualTo("25006"));
            engine.close();
            assertThatThrownBy(() -> JobAdder.add(engine, connection, List.of(job)))
                    .isInstanceOf(CancelledException.class);
        }
    }

    @Test
    void aJobIsImmutableAndChecked() {
        byte[] payload = {1};
        NewJob made = NewJob.of("t", payload);
        payload[0] = 2;
        made.payload()[0] = 3;
        assertThat(made.withPriority(1).payload()).containsExactly(1);
        assertThat(made.priority()).isZero();
        assertThatThrownBy(() -> NewJob.of("", "")).hasMessageContaining("type is empty");
        assertThatThrownBy(() -> NewJob.of("é".repeat(65), "")).hasMessageContaining("130 bytes");
        assertThatThrownBy(() -> NewJob.of("t", new byte[(1 << 20) + 1])).hasMessageContaining("too large");
        assertThatThrownBy(() -> NewJob.of("t", "\ud800")).hasMessageContaining("surrogate");
        assertThatThrownBy(() -> made.withDelay(Duration.ofSeconds(-1))).hasMessageContaining("delay");
        assertThatThrownBy(() -> made.withUniqueKey("a\0b")).hasMessageContaining("NUL");
        assertThatThrownBy(() -> made.withMaxAttempts(0)).hasMessageContaining("maxAttempts");
        openEngine("file");
        assertThatThrownBy(() -> JobAdder.add(engine, Arrays.asList(made, null))).hasMessage("a job is null");
    }
}
