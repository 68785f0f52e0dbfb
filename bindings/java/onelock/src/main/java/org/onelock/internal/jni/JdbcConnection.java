package org.onelock.internal.jni;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Types;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.onelock.internal.Errors;

/** The application's connection, on which the library's statements run. */
final class JdbcConnection {
    private static final String ACTIVE_TRANSACTION = "25001";
    private static final String CONNECTION_FAILURE_CLASS = "08";

    private final Connection connection;
    private final boolean isPostgres;

    JdbcConnection(Connection connection) throws SQLException {
        if (Objects.requireNonNull(connection, "the connection is null").isClosed()) {
            throw new SQLException("the connection is closed", "08003");
        }
        this.connection = connection;
        String product = connection.getMetaData().getDatabaseProductName();
        isPostgres = "PostgreSQL".equals(product);
        if (!isPostgres && !"MySQL".equals(product) && !"MariaDB".equals(product)) {
            throw new IllegalArgumentException(
                    "the connection is to " + product + ", and not to MySQL, MariaDB or PostgreSQL");
        }
    }

    boolean isPostgres() {
        return isPostgres;
    }

    String serverVersion() throws SQLException {
        return connection.getMetaData().getDatabaseProductVersion();
    }

    /** For PostgreSQL. JDBC has no method for this, but it forbids setReadOnly in a transaction. */
    boolean isIdle() throws SQLException {
        try {
            connection.setReadOnly(connection.isReadOnly());
            return true;
        } catch (SQLException refusal) {
            if (ACTIVE_TRANSACTION.equals(refusal.getSQLState())) {
                return false;
            }
            throw refusal;
        }
    }

    boolean isClosed() {
        try {
            return connection.isClosed();
        } catch (SQLException failure) {
            return true;
        }
    }

    /** {@code running} is given the statement before it runs, and null afterwards. */
    SqlReply run(SqlStep step, Consumer<@Nullable Statement> running) {
        SqlReply reply = new SqlReply();
        try (Statement statement =
                step.values().isEmpty() ? connection.createStatement() : connection.prepareStatement(step.text())) {
            // With a cursor, the server would take only the locks of the rows that were fetched.
            statement.setFetchSize(0);
            running.accept(statement);
            try {
                execute(statement, step, reply);
            } finally {
                running.accept(null);
            }
        } catch (SQLException failure) {
            String state = failure.getSQLState();
            reply.failure = failure;
            reply.connectionLost = state != null && state.startsWith(CONNECTION_FAILURE_CLASS) || isClosed();
        }
        return reply;
    }

    private static void execute(Statement statement, SqlStep step, SqlReply reply) throws SQLException {
        if (!step.values().isEmpty()) {
            PreparedStatement prepared = (PreparedStatement) statement;
            for (int i = 0; i < step.values().size(); i++) {
                prepared.setObject(i + 1, step.values().get(i));
            }
            readLastResult(statement, prepared.execute(), reply);
            return;
        }
        statement.setEscapeProcessing(false);
        if (!step.wantsInsertId()) {
            readLastResult(statement, statement.execute(step.text()), reply);
            return;
        }
        statement.execute(step.text(), Statement.RETURN_GENERATED_KEYS);
        try (ResultSet keys = statement.getGeneratedKeys()) {
            reply.insertId = keys.next() ? keys.getLong(1) : 0;
        }
    }

    private static void readLastResult(Statement statement, boolean firstHasRows, SqlReply reply)
            throws SQLException {
        for (boolean hasRows = firstHasRows; hasRows || statement.getUpdateCount() != -1;
                hasRows = statement.getMoreResults()) {
            reply.cells.reset();
            if (hasRows) {
                readRows(statement.getResultSet(), reply);
            }
        }
    }

    private static void readRows(ResultSet rows, SqlReply reply) throws SQLException {
        ResultSetMetaData columns = rows.getMetaData();
        reply.columns = columns.getColumnCount();
        while (rows.next()) {
            for (int i = 1; i <= reply.columns; i++) {
                byte[] cell =
                        isBinary(columns.getColumnType(i)) ? rows.getBytes(i) : ValueReader.encode(rows.getString(i));
                if (cell != null) {
                    reply.cells.writeBytes(cell);
                }
                reply.cells.write(0);
            }
        }
    }

    private static boolean isBinary(int type) {
        return type == Types.BINARY || type == Types.VARBINARY || type == Types.LONGVARBINARY;
    }

    /** Ends the connection from any thread. The server then rolls back, and releases the locks. */
    void abort() {
        try {
            connection.abort(Runnable::run);
        } catch (SQLException | RuntimeException failure) {
            if (!isClosed()) {
                Errors.warn("cannot abort a connection that may hold locks", failure);
            }
        }
    }

    /** Aborts the connection, and makes its pool drop it. */
    void discard() {
        abort();
        try {
            // HikariCP drops a connection only after a call on it has failed. This call fails with each driver.
            connection.setSavepoint();
        } catch (SQLException expected) {
            return;
        }
        Errors.warn("a connection that may hold locks is still open after its abort", null);
    }
}
