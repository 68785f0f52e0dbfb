package org.onelock.internal.jni;

import java.sql.Connection;
import java.sql.SQLException;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.onelock.LockedTransaction;
import org.onelock.OnelockException;
import org.onelock.Status;
import org.onelock.TransactionWork;
import org.onelock.internal.Errors;
import org.onelock.internal.Stages;
import org.onelock.internal.Threads;
import org.onelock.internal.TransactionSpec;

/** Does the steps of one locked transaction, on the calling thread. */
public final class TransactionRun<T extends @Nullable Object, X extends Throwable> {
    private static final int CAUSES_MAX = 20;

    private final Connection connection;
    private final JdbcConnection jdbc;
    private final Watchdog watchdog;
    private final TransactionWork<T, X> work;
    private final boolean hadAutoCommit;

    /** The connection was idle, so changing its autocommit cannot commit the application's earlier writes. */
    private boolean ownsAutoCommit;
    private boolean hasWorked;
    /** The thread's interrupt is cleared meanwhile, because on a virtual thread it would close the socket. */
    private boolean wasInterrupted;
    private @Nullable T result;
    private @Nullable Throwable workFailure;
    private @Nullable SQLException statementFailure;

    private TransactionRun(Connection connection, TransactionWork<T, X> work) throws SQLException {
        this.connection = connection;
        this.jdbc = new JdbcConnection(connection);
        this.watchdog = new Watchdog(jdbc);
        this.work = work;
        this.hadAutoCommit = connection.getAutoCommit();
    }

    public static <T extends @Nullable Object, X extends Throwable> T call(NativeEngine engine, Connection connection,
            TransactionSpec spec, TransactionWork<T, X> work) throws SQLException, X {
        TransactionRun<T, X> run = new TransactionRun<>(connection, work);
        return run.outcome(run.runSteps(engine, spec));
    }

    private SqlStep runSteps(NativeEngine engine, TransactionSpec spec) throws SQLException {
        // On MySQL the library asks the server.
        boolean isIdle = jdbc.isPostgres() && jdbc.isIdle();
        try (SqlCall call = SqlCall.transaction(engine, jdbc, isIdle, spec)) {
            boolean isUsable = false;
            try {
                if (isIdle) {
                    turnAutoCommitOff();
                }
                SqlStep step = call.next();
                while (step.action() != SqlStep.Action.DONE) {
                    step = advance(call, step);
                }
                isUsable = !step.mustDiscard() && restoreAutoCommit();
                return step;
            } finally {
                if (watchdog.stop() || !isUsable) {
                    jdbc.discard();
                }
                if (wasInterrupted) {
                    Thread.currentThread().interrupt();
                }
            }
        }
    }

    private SqlStep advance(SqlCall call, SqlStep step) {
        if (step.action() == SqlStep.Action.WORK) {
            watchdog.ignoreInterrupts();
        }
        watchdog.setLimit(step.limitMs());
        if (Thread.interrupted()) {
            wasInterrupted = true;
            watchdog.ignoreInterrupts();
            if (!hasWorked) {
                return call.cancel();
            }
        }
        return switch (step.action()) {
            case WORK -> call.next(work(step));
            case PAUSE -> {
                LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(step.pauseMs()));
                yield call.next();
            }
            case ASK_STORE -> call.next();
            default -> call.next(runStatement(step));
        };
    }

    private SqlReply runStatement(SqlStep step) {
        boolean mayWait = !hasWorked && Threads.onVirtualThread();
        SqlReply reply = mayWait ? runOnPlatformThread(step) : jdbc.run(step, watchdog::setRunning);
        if (reply.failure != null) {
            statementFailure = reply.failure;
        }
        return reply;
    }

    /**
     * An interrupt closes a virtual thread's socket. PostgreSQL does not notice that while it waits for a key, and
     * would keep the earlier keys.
     */
    private SqlReply runOnPlatformThread(SqlStep step) {
        CompletableFuture<SqlReply> reply =
                CompletableFuture.supplyAsync(() -> jdbc.run(step, watchdog::setRunning), Threads.CALLBACKS);
        try {
            return reply.get();
        } catch (InterruptedException interrupt) {
            watchdog.noteInterrupt();
            Thread.currentThread().interrupt();
            return Stages.join(reply);
        } catch (ExecutionException failure) {
            return Stages.join(reply);
        }
    }

    private SqlReply work(SqlStep step) {
        hasWorked = true;
        statementFailure = null;
        SqlReply reply = new SqlReply();
        MemoryOrder.afterAcquire();
        try {
            // On MySQL the library has done this on the server, but the driver may keep its own copy.
            turnAutoCommitOff();
            result = work.call(new LockedTransaction(connection, step.hasRow()));
            if (result instanceof Future<?> || result instanceof CompletionStage<?>) {
                throw new IllegalArgumentException("the work returned a future, which would go on after the commit");
            }
            reply.commits = true;
        } catch (Throwable failure) {
            workFailure = failure;
            reply.failure = Stream.iterate(failure, Objects::nonNull, Throwable::getCause).limit(CAUSES_MAX)
                    .filter(SQLException.class::isInstance).map(SQLException.class::cast).findFirst().orElse(null);
        }
        MemoryOrder.beforeRelease();
        reply.timedOut = watchdog.stop();
        reply.connectionLost = jdbc.isClosed();
        return reply;
    }

    private void turnAutoCommitOff() throws SQLException {
        if (!ownsAutoCommit && hadAutoCommit) {
            connection.setAutoCommit(false);
        }
        ownsAutoCommit = true;
    }

    /** False if it fails. The transaction's outcome is already decided, so that is no exception. */
    private boolean restoreAutoCommit() {
        try {
            // A pool keeps its own copy, so the driver's answer is not enough if the setting was changed here.
            if (ownsAutoCommit && (hadAutoCommit || connection.getAutoCommit())) {
                connection.setAutoCommit(hadAutoCommit);
            }
            return true;
        } catch (SQLException failure) {
            return false;
        }
    }

    /** The cast is safe, because the work's other checked exception is in this method's signature too. */
    @SuppressWarnings("unchecked")
    private T outcome(SqlStep last) throws SQLException, X {
        Status status = last.status();
        if (!hasWorked && Thread.currentThread().isInterrupted()) {
            throw Errors.interrupted();
        }
        if (status == Status.OK) {
            return result;
        }
        if (workFailure == null) {
            throw exceptionFor(last, statementFailure);
        }
        if ((status == Status.DEADLOCK || status == Status.LOST) && !(workFailure instanceof Error)) {
            throw exceptionFor(last, workFailure);
        }
        if (status != Status.FAILED) {
            workFailure.addSuppressed(exceptionFor(last, statementFailure));
        }
        throw (X) workFailure;
    }

    /** The subclasses take no cause. */
    private static RuntimeException exceptionFor(SqlStep last, @Nullable Throwable cause) {
        RuntimeException failure = Errors.of(last.status(), last.message());
        if (failure.getClass() == OnelockException.class) {
            return new OnelockException(last.status(), last.message(), cause);
        }
        if (cause != null) {
            failure.addSuppressed(cause);
        }
        return failure;
    }
}
