package org.onelock;

import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.onelock.internal.Arguments;
import org.onelock.internal.Engine;
import org.onelock.internal.Errors;
import org.onelock.internal.TransactionSpec;
import org.onelock.internal.jni.NativeEngine;
import org.onelock.internal.jni.TransactionRun;

/**
 * Describes a transaction under locks, on your own connection to the store's MySQL, MariaDB or PostgreSQL database.
 * It is immutable, so each setting returns a new request. The default wait is 30 s.
 *
 * <pre>{@code
 * store.transaction(connection, "apply:42").run(transaction -> {
 *     if (!hasOpenApplication(connection, 42)) {
 *         insertApplication(connection, 42);
 *     }
 * });
 * }</pre>
 *
 * <p>The locks and the data share the connection, so they fail together, and there is no lease and no token.
 */
public final class TransactionRequest {
    private final Engine engine;
    private final Connection connection;
    private final TransactionSpec spec;

    TransactionRequest(Engine engine, Connection connection, TransactionSpec spec) {
        this.engine = engine;
        this.connection = Objects.requireNonNull(connection, "the connection is null");
        this.spec = spec;
    }

    private TransactionRequest with(Consumer<TransactionSpec> change) {
        TransactionSpec changed = spec.copy();
        change.accept(changed);
        return new TransactionRequest(engine, connection, changed);
    }

    /** The longest wait for all of the locks. Zero tries once. */
    public TransactionRequest waitFor(Duration wait) {
        return with(s -> s.waitMs = Arguments.waitMs(wait));
    }

    /** Waits with no limit. */
    public TransactionRequest waitForever() {
        return with(s -> s.waitMs = Arguments.FOREVER);
    }

    /** When the work has run this long the connection is aborted, which rolls back and frees the locks. */
    public TransactionRequest maxHold(Duration limit) {
        return with(s -> s.maxHoldMs = Arguments.positiveMs(limit, "maxHold"));
    }

    /**
     * The connection is aborted if the server does not answer for this long, after the wait or at the commit. The
     * default is 10 s.
     */
    public TransactionRequest timeout(Duration timeout) {
        return with(s -> s.timeoutMs = Arguments.positiveMs(timeout, "the timeout"));
    }

    /** Locks a row that {@code onelock rows add} has made, after the keys or without any. */
    public TransactionRequest row(String name) {
        return with(s -> s.row = Arguments.text(name, "row's name", Arguments.KEY_MAX));
    }

    /** The row has {@code count} stripes. Locks the one that {@code stripeKey} maps to. */
    public TransactionRequest stripes(int count, String stripeKey) {
        if (count < 1) {
            throw new IllegalArgumentException("a row has at least 1 stripe, not " + count);
        }
        return with(s -> {
            s.stripes = count;
            s.stripeKey = Arguments.text(stripeKey, "stripe key");
        });
    }

    /** Fails if the row is missing or disabled. Without this, a request with keys runs under the keys alone. */
    public TransactionRequest insistOnRow() {
        return with(s -> s.insistOnRow = true);
    }

    /**
     * Locks, begins, runs the work, commits, and only then releases. If the work throws, it is rolled back and the
     * exception reaches the caller. After a deadlock or the end of {@link #maxHold}, an exception below replaces it.
     *
     * <p>The connection's settings are left as they were found. A connection that cannot be used any more is aborted.
     * Close the connection as usual in either case.
     *
     * @throws LockBusyException if someone else held a lock for the whole wait
     * @throws LockLostException if {@link #maxHold} ran out; nothing was committed
     * @throws StoreUnavailableException if the connection broke or the server is read-only; nothing was committed
     * @throws OutcomeUnknownException if the commit's reply was lost, or the work ended the transaction itself
     * @throws CancelledException if the thread is interrupted before the work starts; it then stays interrupted
     * @throws OnelockException with {@link Status#DEADLOCK} if it was rolled back and is worth repeating; or with
     *     {@link Status#NO_ROW}, {@link Status#ROW_DISABLED}, {@link Status#DENIED} or {@link Status#FAILED}
     * @throws IllegalArgumentException if the connection is in a transaction, or its locks would not exclude the
     *     store's holders
     * @throws SQLException from the work, or if the connection is already closed
     */
    public <T extends @Nullable Object, X extends Throwable> T call(TransactionWork<T, X> work)
            throws SQLException, X {
        Objects.requireNonNull(work, "the work is null");
        if (!(engine instanceof NativeEngine store)) {
            throw new IllegalArgumentException(
                    "a transaction cannot exclude the locks of " + engine.name() + ", which is not in its database");
        }
        if (Thread.currentThread().isInterrupted()) {
            throw Errors.interrupted();
        }
        return TransactionRun.<T, X>call(store, connection, spec, work);
    }

    /** As {@link #call}, for work with no result. */
    public <X extends Throwable> void run(TransactionAction<X> action) throws SQLException, X {
        Objects.requireNonNull(action, "the work is null");
        this.<Boolean, X>call(transaction -> {
            action.run(transaction);
            return true;
        });
    }
}
