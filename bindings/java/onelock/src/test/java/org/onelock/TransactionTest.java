package org.onelock;

import com.zaxxer.hikari.HikariDataSource;
import java.io.IOException;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledForJreRange;
import org.junit.jupiter.api.condition.JRE;
import org.onelock.testing.Servers;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.onelock.Database.ask;
import static org.onelock.testing.Wait.eventually;

class TransactionTest extends StoreFixture {
    private static final TransactionAction<RuntimeException> MUST_NOT_RUN = transaction -> {
        throw new AssertionError("the work ran");
    };

    private static TransactionAction<RuntimeException> insertInto(String table) {
        return transaction -> ask(transaction.connection(), "INSERT INTO " + table + " VALUES (1)");
    }

    private static void assertStatus(Status expected, ThrowingCallable call) {
        assertThatThrownBy(call).isInstanceOfSatisfying(
                OnelockException.class, failure -> assertThat(failure.status()).isEqualTo(expected));
    }

    private static void rows(Database database, String... arguments) throws Exception {
        ProcessBuilder command = new ProcessBuilder(
                Path.of(System.getProperty("onelock.build"), "bin", "onelock").toString(), "rows");
        command.command().addAll(List.of(arguments));
        command.environment().put("ONELOCK_STORE", Servers.url(database.store()));
        Process process = command.redirectErrorStream(true).start();
        String output = new String(process.getInputStream().readAllBytes());
        assertThat(process.waitFor()).as(output).isZero();
    }

    private static String newRow(Database database) throws Exception {
        String name = "it's a \\ ? é " + UUID.randomUUID();
        rows(database, "add", name);
        return name;
    }

    @OnEachDriver
    void returningCommitsAndThrowingRollsBack(Database database) throws Exception {
        Onelock store = open(database.store());
        String table = database.newTable();
        try (Connection connection = database.connect()) {
            TransactionRequest request = store.transaction(connection, "k");
            String result = request.call(transaction -> {
                insertInto(table).run(transaction);
                assertThat(connection.getAutoCommit()).isFalse();
                assertThat(database.count(table)).isZero();
                return "done";
            });
            assertThat(result).isEqualTo("done");
            IOException failure = new IOException();
            assertThatThrownBy(() -> request.run(transaction -> {
                insertInto(table).run(transaction);
                throw failure;
            })).isSameAs(failure).hasNoSuppressedExceptions();
            assertThatThrownBy(() -> request.run(transaction -> {
                insertInto(table).run(transaction);
                ask(connection, "SELECT * FROM missing");
            })).isInstanceOf(SQLException.class).hasMessageContaining("missing").hasNoSuppressedExceptions();
            assertThatThrownBy(() -> request.call(transaction -> {
                insertInto(table).run(transaction);
                return new CompletableFuture<>();
            })).isInstanceOf(IllegalArgumentException.class).hasMessageContaining("future");
            assertThat(ask(connection, "SELECT count(*) FROM " + table)).isEqualTo("1");
            assertThat(isFree(store, "k")).isTrue();
        }
    }

    @OnEachDriver
    void theKeysExcludeTheStoresHoldersBothWays(Database database) throws Exception {
        Onelock store = open(database.store());
        String[] keys = {"Apply", "'; DROP TABLE x; -- {fn ?}", "🔒", "k".repeat(512)};
        try (Connection connection = database.connect()) {
            store.transaction(connection, keys).run(transaction -> {
                assertThat(keys).noneMatch(key -> isFree(store, key));
                assertThat(isFree(store, "apply")).isTrue();
            });
            try (Hold hold = store.lock("🔒").acquire()) {
                long began = System.nanoTime();
                assertThatThrownBy(() -> store.transaction(connection, keys).waitFor(Duration.ofMillis(200))
                        .run(MUST_NOT_RUN)).isInstanceOf(LockBusyException.class).hasMessageContaining("🔒");
                assertThat(Duration.ofNanos(System.nanoTime() - began)).isGreaterThan(Duration.ofMillis(200));
            }
            assertThat(keys).allMatch(key -> isFree(store, key));
        }
    }

    @OnEachDriver
    void concurrentCallersMakeNoDuplicatesAtAnyIsolationLevel(Database database) throws Exception {
        Onelock store = open(database.store());
        String row = newRow(database);
        for (String isolation : List.of("READ_COMMITTED", "REPEATABLE_READ", "SERIALIZABLE")) {
            for (boolean byRow : new boolean[] {false, true}) {
                String table = database.newTable();
                try (HikariDataSource pool = database.pool(4, byRow, isolation)) {
                    runAll(threads, 4, () -> {
                        for (int member = 0; member < 15; member++) {
                            try (Connection connection = pool.getConnection()) {
                                applyOnce(byRow ? store.transaction(connection).row(row)
                                        : store.transaction(connection, "apply"), table, member);
                            }
                        }
                        return true;
                    });
                }
                assertThat(database.count(table)).as(isolation + ", by row: " + byRow).isEqualTo(15);
            }
        }
    }

    private static void applyOnce(TransactionRequest request, String table, int member) throws SQLException {
        request.run(transaction -> {
            if (ask(transaction.connection(), "SELECT n FROM " + table + " WHERE n = " + member) == null) {
                ask(transaction.connection(), "INSERT INTO " + table + " VALUES (" + member + ")");
            }
        });
    }

    @OnEachDriver
    void rowsAndStripesLockAndMayBeMissingOrDisabled(Database database) throws Exception {
        Onelock store = open(database.store());
        String row = UUID.randomUUID().toString();
        rows(database, "add", row, "--stripes", "100");
        try (Connection connection = database.connect();
                HikariDataSource pool = database.pool(1, true, "REPEATABLE_READ");
                Connection other = pool.getConnection()) {
            store.transaction(connection).row(row).stripes(100, "42").run(transaction -> {
                assertThat(transaction.hasRow()).isTrue();
                TransactionRequest second = store.transaction(other).waitFor(Duration.ofMillis(20));
                assertStatus(Status.BUSY, () -> second.row(row + "#37").run(MUST_NOT_RUN));
                assertThat(second.row(row).stripes(100, "abc").call(LockedTransaction::hasRow)).isTrue();
            });
            TransactionRequest missing = store.transaction(connection, "k").row("missing");
            assertThat(missing.call(LockedTransaction::hasRow)).isFalse();
            assertStatus(Status.NO_ROW, () -> missing.insistOnRow().run(MUST_NOT_RUN));
            rows(database, "disable", row + "#37");
            assertStatus(Status.ROW_DISABLED, () -> store.transaction(connection).row(row + "#37").run(MUST_NOT_RUN));
        }
    }

    private static List<Object> settings(Database database, Connection connection) throws SQLException {
        List<Object> settings = List.of(connection.getAutoCommit(), connection.isReadOnly(),
                database.sessionOf(connection), ask(connection, database.isPostgres()
                        ? "SELECT concat_ws(' ', current_setting('lock_timeout'), current_setting('statement_timeout'),"
                                + " current_setting('idle_in_transaction_session_timeout'))"
                        : "SELECT CONCAT_WS(' ', @@autocommit, @@wait_timeout, @@innodb_lock_wait_timeout)"));
        if (!connection.getAutoCommit()) {
            connection.rollback();
        }
        return settings;
    }

    @OnEachDriver
    void aPooledConnectionIsLeftAsItWasFound(Database database) throws Exception {
        Onelock store = open(database.store());
        String row = newRow(database);
        String table = database.newTable();
        for (boolean autoCommit : new boolean[] {true, false}) {
            try (HikariDataSource pool = database.pool(1, autoCommit, "REPEATABLE_READ")) {
                List<Object> before;
                try (Connection connection = pool.getConnection(); Hold hold = store.lock("held").acquire()) {
                    before = settings(database, connection);
                    store.transaction(connection, "k").row(row).maxHold(HOUR).run(insertInto(table));
                    assertThat(settings(database, connection)).isEqualTo(before);
                    assertStatus(Status.BUSY,
                            () -> store.transaction(connection, "held").waitFor(Duration.ZERO).run(MUST_NOT_RUN));
                }
                try (Connection connection = pool.getConnection()) {
                    assertThat(settings(database, connection)).isEqualTo(before);
                }
            }
        }
        assertThat(database.count(table)).isEqualTo(2);
    }

    @OnEachDriver
    void aConnectionInATransactionIsRefusedAndUnchanged(Database database) throws Exception {
        Onelock store = open(database.store());
        for (boolean autoCommit : new boolean[] {true, false}) {
            String table = database.newTable();
            try (Connection connection = database.connect()) {
                connection.setAutoCommit(autoCommit);
                ask(connection, autoCommit ? "BEGIN" : "SELECT 1");
                ask(connection, "INSERT INTO " + table + " VALUES (1)");
                assertThatThrownBy(() -> store.transaction(connection, "k").run(MUST_NOT_RUN))
                        .isInstanceOf(IllegalArgumentException.class).hasMessageContaining("already in a transaction");
                assertThat(database.count(table)).isZero();
                ask(connection, "COMMIT");
                store.transaction(connection, "k").run(transaction -> {
                    insertInto(table).run(transaction);
                    assertThatThrownBy(() -> store.transaction(connection, "inner").run(MUST_NOT_RUN))
                            .hasMessageContaining("already in a transaction");
                });
                assertThat(database.count(table)).isEqualTo(2);
            }
        }
    }

    @OnEachDriver
    void workThatCommitsByItselfHasAnUnknownOutcome(Database database) throws Exception {
        Onelock store = open(database.store());
        String table = database.newTable();
        try (Connection connection = database.connect()) {
            assertStatus(Status.UNKNOWN, () -> store.transaction(connection, "k").run(transaction -> {
                insertInto(table).run(transaction);
                connection.commit();
                insertInto(table).run(transaction);
            }));
            assertThat(connection.getAutoCommit()).isTrue();
            assertThat(database.count(table)).isEqualTo(1);
            assertThat(isFree(store, "k")).isTrue();
        }
    }

    /** The pool must not give the same connection to its next user. */
    private void assertDiscards(Database database, Status expected, Duration maxHold,
            TransactionAction<Exception> work) throws Exception {
        Onelock store = open(database.store());
        String table = database.newTable();
        try (HikariDataSource pool = database.pool(1, true, "READ_COMMITTED")) {
            try (Connection connection = pool.getConnection()) {
                assertStatus(expected, () -> store.transaction(connection, "k").maxHold(maxHold).run(transaction -> {
                    insertInto(table).run(transaction);
                    work.run(transaction);
                }));
                assertThat(connection.isClosed()).isTrue();
            }
            try (Connection connection = pool.getConnection()) {
                store.transaction(connection, "k").run(insertInto(table));
            }
        }
        assertThat(database.count(table)).isEqualTo(1);
    }

    @OnEachDriver
    void maxHoldAbortsWorkThatIsStuckInJavaOrInTheServer(Database database) throws Exception {
        Duration limit = Duration.ofMillis(300);
        assertDiscards(database, Status.LOST, limit, transaction -> eventually(
                () -> catchThrowable(() -> ask(transaction.connection(), "SELECT 1")) != null));
        assertDiscards(database, Status.LOST, limit, transaction ->
                ask(transaction.connection(), database.isPostgres() ? "SELECT pg_sleep(100)" : "SELECT SLEEP(100)"));
    }

    @OnEachDriver
    void maxHoldFreesTheKeyWhileTheWorkStillRuns(Database database) throws Exception {
        Onelock store = open(database.store());
        try (Connection connection = database.connect()) {
            assertStatus(Status.LOST, () -> store.transaction(connection, "k").maxHold(Duration.ofMillis(100))
                    .run(transaction -> store.lock("k").acquire().close()));
        }
    }

    @OnEachDriver
    void aConnectionThatEndsBeforeTheCommitCommitsNothing(Database database) throws Exception {
        assertDiscards(database, Status.UNAVAILABLE, HOUR, transaction -> {
            String session = database.sessionOf(transaction.connection());
            database.ask(database.isPostgres() ? "SELECT pg_terminate_backend(" + session + ", 30000)"
                    : "KILL " + session);
        });
        assertDiscards(database, Status.UNAVAILABLE, HOUR,
                transaction -> transaction.connection().unwrap(Connection.class).close());
    }

    @OnEachDriver
    void aDeadlockHasItsOwnStatus(Database database) throws Exception {
        Onelock store = open(database.store());
        List<String> tables = List.of(database.newTable(), database.newTable());
        for (String table : tables) {
            database.ask("INSERT INTO " + table + " VALUES (0)");
        }
        CyclicBarrier bothHoldARow = new CyclicBarrier(2);
        AtomicInteger next = new AtomicInteger();
        List<Status> statuses = runAll(threads, 2, () -> {
            int own = next.getAndIncrement();
            try (Connection connection = database.connect()) {
                store.transaction(connection, "k" + own).<Exception>run(transaction -> {
                    ask(connection, "UPDATE " + tables.get(own) + " SET n = n + 1");
                    bothHoldARow.await(30, TimeUnit.SECONDS);
                    ask(connection, "UPDATE " + tables.get(1 - own) + " SET n = n + 1");
                });
                return Status.OK;
            } catch (OnelockException failure) {
                assertThat(failure).hasCauseInstanceOf(SQLException.class);
                return failure.status();
            }
        });
        assertThat(statuses).containsExactlyInAnyOrder(Status.OK, Status.DEADLOCK);
        assertThat(database.ask("SELECT n FROM " + tables.get(0))).isEqualTo("1");
    }

    private void interruptAWait(Database database, ExecutorService executor) throws Exception {
        Onelock store = open(database.store());
        CompletableFuture<Thread> waiter = new CompletableFuture<>();
        try (Connection connection = database.connect()) {
            try (Hold hold = store.lock("b").acquire()) {
                Future<Boolean> stayedInterrupted = executor.submit(() -> {
                    waiter.complete(Thread.currentThread());
                    assertStatus(Status.CANCELLED,
                            () -> store.transaction(connection, "a", "b").waitForever().run(MUST_NOT_RUN));
                    return Thread.interrupted();
                });
                eventually(() -> database.waiters() == 1);
                waiter.get().interrupt();
                assertThat(stayedInterrupted.get(30, TimeUnit.SECONDS)).isTrue();
                assertThat(isFree(store, "a")).isTrue();
            }
            assertThat(connection.getAutoCommit()).isTrue();
            assertThat(store.transaction(connection, "a", "b").call(LockedTransaction::hasRow)).isFalse();
        }
    }

    @OnEachDriver
    void anInterruptEndsTheWaitAndKeepsTheConnection(Database database) throws Exception {
        interruptAWait(database, threads);
    }

    @OnEachDriver
    @EnabledForJreRange(min = JRE.JAVA_21)
    void anInterruptEndsTheWaitOfAVirtualThread(Database database) throws Exception {
        interruptAWait(database,
                (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null));
    }

    @OnEachDriver
    void workThatHasReturnedIsCommittedDespiteAnInterruptOrTheStoresClose(Database database) throws Exception {
        Onelock store = open(database.store());
        String table = database.newTable();
        try (Connection connection = database.connect()) {
            store.transaction(connection, "k").run(transaction -> {
                insertInto(table).run(transaction);
                forgetStores();
                System.gc();
                Thread.currentThread().interrupt();
            });
            assertThat(Thread.interrupted()).isTrue();
            assertThat(database.count(table)).isEqualTo(1);
            assertStatus(Status.CANCELLED, () -> store.transaction(connection, "k").run(MUST_NOT_RUN));
            assertThat(connection.getAutoCommit()).isTrue();
        }
    }

    @Test
    void aDefaultFetchSizeLosesNoKey() throws Exception {
        Onelock store = open("postgres");
        String[] keys = IntStream.range(0, 5).mapToObj(i -> "k" + i).toArray(String[]::new);
        try (Connection connection =
                DriverManager.getConnection(Servers.jdbcUrl("postgres") + "&defaultRowFetchSize=1")) {
            connection.setTransactionIsolation(Connection.TRANSACTION_REPEATABLE_READ);
            store.transaction(connection, keys).run(work -> assertThat(keys).noneMatch(key -> isFree(store, key)));
            assertThat(keys).allMatch(key -> isFree(store, key));
        }
    }

    @OnEachDriver
    void badInputNamesItsCauseAndLeavesTheConnectionUsable(Database database) throws Exception {
        Onelock store = open(database.store());
        Onelock byTable = openUrl(Servers.url(database.store()) + "method=table");
        Onelock otherKind = open(database.isPostgres() ? "mariadb" : "postgres");
        Connection connection = database.connect();
        try (connection) {
            TransactionRequest request = store.transaction(connection, "k");
            assertRefused("no key and no row", () -> store.transaction(connection).run(MUST_NOT_RUN));
            assertRefused("empty", () -> store.transaction(connection, ""));
            assertRefused("no row", () -> request.stripes(4, "x").run(MUST_NOT_RUN));
            assertRefused("stripe", () -> request.row("r").stripes(Integer.MAX_VALUE, "x").run(MUST_NOT_RUN));
            assertRefused("stripe", () -> request.stripes(0, "x"));
            assertRefused("row's name", () -> request.row("").run(MUST_NOT_RUN));
            assertRefused("NUL", () -> request.row("a\0b"));
            assertRefused("maxHold", () -> request.maxHold(Duration.ZERO));
            assertRefused("method=table", () -> byTable.transaction(connection, "k").run(MUST_NOT_RUN));
            assertRefused("not a connection to", () -> otherKind.transaction(connection, "k").run(MUST_NOT_RUN));
            for (String name : List.of("memory", "java-memory")) {
                assertRefused("not in its database", () -> open(name).transaction(connection, "k").run(MUST_NOT_RUN));
            }
            assertThat(connection.getAutoCommit()).isTrue();
            assertThat(request.call(LockedTransaction::connection)).isSameAs(connection);
        }
        assertThatThrownBy(() -> store.transaction(connection, "k").run(MUST_NOT_RUN))
                .isInstanceOf(SQLException.class).hasMessageContaining("closed");
    }

    private static void assertRefused(String cause, ThrowingCallable call) {
        assertThatThrownBy(call).isInstanceOf(IllegalArgumentException.class).hasMessageContaining(cause);
    }
}
