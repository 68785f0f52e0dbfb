package org.onelock.internal.jni;

import java.lang.ref.Reference;
import java.sql.SQLException;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.onelock.internal.Threads;
import org.onelock.internal.TransactionSpec;

/** An onelock_sql_call. The application never gets one, so only the method that made it can use it. */
final class SqlCall implements AutoCloseable {
    private final long call;
    private @Nullable SqlStep step;

    private SqlCall(long call) {
        this.call = call;
    }

    /** On PostgreSQL, the connection's autocommit must be off before the first statement. */
    static SqlCall transaction(NativeEngine engine, JdbcConnection connection, boolean isIdle, TransactionSpec spec)
            throws SQLException {
        try {
            return new SqlCall(newTransaction(engine.pointer(), connection.isPostgres(),
                    ValueReader.encode(connection.serverVersion()), isIdle, spec.joinedKeys,
                    ValueReader.encode(spec.row), spec.stripes, ValueReader.encode(spec.stripeKey), spec.insistOnRow,
                    spec.waitMs, spec.maxHoldMs, spec.timeoutMs));
        } finally {
            Reference.reachabilityFence(engine);
        }
    }

    /** The list of jobs must last until the call is closed. */
    static SqlCall addJobs(NativeEngine engine, JdbcConnection connection, long jobs) {
        try {
            return new SqlCall(newAdd(engine.pointer(), connection.isPostgres(), jobs));
        } finally {
            Reference.reachabilityFence(engine);
        }
    }

    /** The first step, or the one after a step that needs no reply. */
    SqlStep next() {
        return next(new SqlReply());
    }

    SqlStep next(SqlReply reply) {
        boolean blocks = step != null && step.action() == SqlStep.Action.ASK_STORE;
        return advanceTo(blocks ? Threads.blocking(() -> send(reply)) : send(reply));
    }

    /** Instead of doing the current step. */
    SqlStep cancel() {
        return advanceTo(cancel(call));
    }

    private byte[] send(SqlReply reply) {
        SQLException failure = reply.failure;
        String message = failure == null ? null : Objects.requireNonNullElse(failure.getMessage(), failure.toString());
        return next(call, reply.cells.toByteArray(), reply.columns, reply.insertId, ValueReader.encode(message),
                ValueReader.encode(failure == null ? null : failure.getSQLState()),
                failure == null ? 0 : failure.getErrorCode(), reply.connectionLost, reply.timedOut, reply.commits);
    }

    private SqlStep advanceTo(byte[] encoded) {
        SqlStep next = SqlStep.read(new ValueReader(encoded));
        step = next;
        return next;
    }

    @Override
    public void close() {
        free(call);
    }

    private static native long newTransaction(long store, boolean isPostgres, byte @Nullable [] version,
            boolean isIdle, byte[] keys, byte @Nullable [] row, int stripes, byte @Nullable [] stripeKey,
            boolean insistOnRow, long waitMs, long maxHoldMs, long timeoutMs);

    private static native long newAdd(long store, boolean isPostgres, long jobs);

    private static native byte[] next(long call, byte[] cells, int columns, long insertId, byte @Nullable [] message,
            byte @Nullable [] sqlState, int code, boolean connectionLost, boolean timedOut, boolean commits);

    private static native byte[] cancel(long call);

    private static native void free(long call);
}
