package com.example.shop;

import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Objects;
import java.util.UUID;
import javax.sql.DataSource;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DriverManagerDataSource;

/** The servers that the environment names, with empty tables, and with keys and jobs that no other test has. */
final class Stores {
    final String redisUrl = variable("REDIS_URL");
    final String databaseUrl = variable("DATABASE_URL");
    final String prefix = UUID.randomUUID().toString().substring(0, 8) + ":";
    final DataSource dataSource = new DriverManagerDataSource(databaseUrl);
    final JdbcTemplate database = new JdbcTemplate(dataSource);

    Stores() {
        database.execute("DROP TABLE IF EXISTS membership, loan_application, account, message");
    }

    private static String variable(String name) {
        return Objects.requireNonNull(System.getenv(name), "set " + name + ", as README.md shows");
    }

    String locksUrl() {
        return withPrefix(redisUrl);
    }

    String jobsUrl() {
        return withPrefix(databaseUrl);
    }

    private String withPrefix(String url) {
        return url + (url.contains("?") ? "&" : "?") + "prefix=" + prefix;
    }

    /** Until the connection is closed, others can read the table, but their writes wait. */
    Connection blockWrites(String table) throws SQLException {
        Connection connection = dataSource.getConnection();
        try (Statement statement = connection.createStatement()) {
            statement.execute("LOCK TABLES " + table + " READ");
        }
        return connection;
    }

    int blockedInserts(String table) {
        return database.queryForObject("SELECT COUNT(*) FROM information_schema.PROCESSLIST "
                + "WHERE STATE LIKE 'Waiting for table%' AND INFO LIKE ?",
                Integer.class, "INSERT INTO " + table + " %");
    }
}
