package org.onelock.internal.jni;

import java.lang.ref.Reference;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.onelock.JobReceipt;
import org.onelock.NewJob;
import org.onelock.Status;
import org.onelock.internal.Errors;
import org.onelock.internal.Threads;

/** Adds jobs. An instance is a native copy of one call's jobs, with their receipts. */
public final class JobAdder implements AutoCloseable {
    private final long list;

    private JobAdder(List<NewJob> jobs) {
        NewJob[] all = Objects.requireNonNull(jobs, "the jobs are null").toArray(new NewJob[0]);
        list = newList(all.length);
        try {
            for (int i = 0; i < all.length; i++) {
                NewJob job = Objects.requireNonNull(all[i], "a job is null");
                setJob(list, i, ValueReader.encode(job.type()), job.payload(), job.delay().toMillis(), job.priority(),
                        ValueReader.encode(job.uniqueKey().orElse(null)), ValueReader.encode(job.key().orElse(null)),
                        job.maxAttempts(), job.timeLimit().toMillis());
            }
        } catch (RuntimeException | Error failure) {
            freeList(list);
            throw failure;
        }
    }

    /** On the store's own connections. Each transaction adds up to 1,000 jobs and 4 MiB. */
    public static List<JobReceipt> add(NativeEngine engine, List<NewJob> jobs) {
        try (JobAdder adder = new JobAdder(jobs)) {
            Threads.runBlocking(() -> addToStore(engine.pointer(), adder.list));
            return adder.receipts();
        } finally {
            Reference.reachabilityFence(engine);
        }
    }

    /**
     * In whatever transaction the connection has open. Roll back after a failure.
     *
     * @throws SQLException if a statement fails. It has the driver's SQLSTATE and code, and its exception as the cause.
     */
    public static List<JobReceipt> add(NativeEngine engine, Connection connection, List<NewJob> jobs)
            throws SQLException {
        JdbcConnection jdbc = new JdbcConnection(connection);
        try (JobAdder adder = new JobAdder(jobs); SqlCall call = SqlCall.addJobs(engine, jdbc, adder.list)) {
            SqlStep step = call.next();
            SqlReply reply = new SqlReply();
            while (step.action() != SqlStep.Action.DONE) {
                reply = step.action() == SqlStep.Action.RUN ? jdbc.run(step, statement -> { }) : new SqlReply();
                step = call.next(reply);
            }
            SQLException cause = reply.failure;
            if (step.status() == Status.OK) {
                return adder.receipts();
            } else if (cause != null) {
                throw new SQLException(step.message(), cause.getSQLState(), cause.getErrorCode(), cause);
            }
            throw Errors.of(step.status(), step.message());
        }
    }

    private List<JobReceipt> receipts() {
        return new ValueReader(receipts(list)).rest(in -> new JobReceipt(in.number(), in.flag()));
    }

    @Override
    public void close() {
        freeList(list);
    }

    private static native long newList(int count);

    private static native void setJob(long list, int index, byte @Nullable [] type, byte[] payload, long delayMs,
            int priority, byte @Nullable [] uniqueKey, byte @Nullable [] key, int maxAttempts, long timeLimitMs);

    private static native void addToStore(long store, long list);

    private static native byte[] receipts(long list);

    private static native void freeList(long list);
}
