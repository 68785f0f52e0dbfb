package org.onelock;

import com.zaxxer.hikari.HikariConfig;
import com.zaxxer.hikari.HikariDataSource;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.UUID;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.onelock.testing.Servers;

/** A store's SQL server, and the JDBC driver that reaches it. */
record Database(String store, String driver) {
    /** MySQL itself is included if it is one of the chosen stores. */
    static Stream<Database> all() {
        return Stream.of(new Database("postgres", "postgresql"), new Database("mariadb", "mariadb"),
                        new Database("mariadb", "mysql"), new Database("mysql", "mysql"),
                        new Database("mysql", "mariadb"))
                .filter(each -> !each.store.equals("mysql") || Servers.chosen().contains("mysql"));
    }

    boolean isPostgres() {
        return store.equals("postgres");
    }

    String url() {
        return Servers.jdbcUrl(store).replaceFirst("^jdbc:\\w+", "jdbc:" + driver)
                + (isPostgres() ? "" : "&allowPublicKeyRetrieval=true");
    }

    Connection connect() throws SQLException {
        return DriverManager.getConnection(url());
    }

    HikariDataSource pool(int size, boolean autoCommit, String isolation) {
        HikariConfig config = new HikariConfig();
        config.setJdbcUrl(url());
        config.setMaximumPoolSize(size);
        config.setAutoCommit(autoCommit);
        config.setTransactionIsolation("TRANSACTION_" + isolation);
        return new HikariDataSource(config);
    }

    /** The name of a new table with the column n. */
    String newTable() throws SQLException {
        String table = "t" + UUID.randomUUID().toString().substring(0, 8);
        ask("CREATE TABLE " + table + " (n INT)");
        return table;
    }

    int count(String table) throws SQLException {
        return Integer.parseInt(ask("SELECT count(*) FROM " + table));
    }

    /** Runs a statement on a connection of its own. */
    @Nullable String ask(String sql) throws SQLException {
        try (Connection connection = connect()) {
            return ask(connection, sql);
        }
    }

    /** The first row's first column, if there is one. */
    static @Nullable String ask(Connection connection, String sql) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            ResultSet rows = statement.execute(sql) ? statement.getResultSet() : null;
            return rows != null && rows.next() ? rows.getString(1) : null;
        }
    }

    String sessionOf(Connection connection) throws SQLException {
        return ask(connection, isPostgres() ? "SELECT pg_backend_pid()" : "SELECT CONNECTION_ID()");
    }

    /** How many connections wait for a named lock. */
    int waiters() {
        try {
            return count(isPostgres() ? "pg_locks WHERE NOT granted"
                    : "information_schema.PROCESSLIST WHERE STATE = 'User lock'");
        } catch (SQLException failure) {
            throw new AssertionError(failure);
        }
    }

    @Override
    public String toString() {
        return store + " with the " + driver + " driver";
    }
}
