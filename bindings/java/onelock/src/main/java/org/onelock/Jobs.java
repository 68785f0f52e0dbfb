package org.onelock;

import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.onelock.internal.Arguments;
import org.onelock.internal.Engine;
import org.onelock.internal.Errors;
import org.onelock.internal.jni.JobAdder;
import org.onelock.internal.jni.NativeEngine;
import org.onelock.internal.jni.NativeJobs;

/**
 * A store's jobs. They wait in a table, and a {@link Dispatcher} on each machine runs them at least once.
 *
 * <p>Only file://, mysql:// and postgres:// have jobs. On other stores a call throws an {@link OnelockException} with
 * {@link Status#UNSUPPORTED}. Where a method takes a nullable type, null means all types.
 */
public final class Jobs {
    private final Engine engine;

    Jobs(Engine engine) {
        this.engine = engine;
    }

    NativeEngine nativeEngine() {
        if (engine instanceof NativeEngine found) {
            return found;
        }
        throw Errors.of(Status.UNSUPPORTED, engine.name() + " has no jobs: only file://, mysql:// and postgres:// do, "
                + "and they need onelock's native library");
    }

    private NativeJobs table() {
        return new NativeJobs(nativeEngine());
    }

    private static @Nullable String typeOrAll(@Nullable String type) {
        return type == null ? null : Arguments.jobType(type);
    }

    /**
     * Adds a job.
     *
     * @throws OutcomeUnknownException if the reply was lost; a job with a unique key can be added again
     */
    public JobReceipt add(NewJob job) {
        return addAll(List.of(Objects.requireNonNull(job, "the job is null"))).get(0);
    }

    /** Adds jobs, in transactions of up to 1,000 jobs and 4 MiB. If any job is invalid, none is added. */
    public List<JobReceipt> addAll(List<NewJob> jobs) {
        return JobAdder.add(nativeEngine(), jobs);
    }

    /**
     * Adds a job on your own connection to the store's MySQL or PostgreSQL database, in the transaction that it has
     * open. The job exists only if that commits. Roll back after a failure.
     *
     * @throws SQLException if a statement fails, with the driver's SQLSTATE
     */
    public JobReceipt add(Connection connection, NewJob job) throws SQLException {
        return addAll(connection, List.of(Objects.requireNonNull(job, "the job is null"))).get(0);
    }

    /** As {@link #add(Connection, NewJob)}. */
    public List<JobReceipt> addAll(Connection connection, List<NewJob> jobs) throws SQLException {
        return JobAdder.add(nativeEngine(), Objects.requireNonNull(connection, "the connection is null"), jobs);
    }

    /** Describes a dispatcher, which runs jobs in this process. */
    public Dispatcher.Builder dispatcher() {
        return new Dispatcher.Builder(this);
    }

    /** The counts of every type, in the order of their names. It reads the whole table. */
    public List<JobCounts> counts() {
        return table().counts(null);
    }

    /** The counts of one type. */
    public JobCounts counts(String type) {
        return table().counts(Arguments.jobType(type)).stream().findFirst()
                .orElseGet(() -> new JobCounts(type, false, 0, 0, 0, 0, 0, 0, Duration.ZERO));
    }

    /** The jobs of a type that are in a state, or with null in any state, in the order of their ids. */
    public List<JobInfo> list(@Nullable String type, @Nullable JobState state) {
        return table().list(typeOrAll(type), state);
    }

    /**
     * One job, with its key and payload.
     *
     * @throws IllegalArgumentException if there is no such job
     */
    public JobDetails show(long id) {
        return table().show(id);
    }

    /**
     * Makes a waiting job due now, or gives a failed or cancelled one all of its attempts again.
     *
     * @throws IllegalArgumentException if there is no such job, or it is running or done
     */
    public void retry(long id) {
        table().retry(id);
    }

    /**
     * Ends a waiting or running job. Its handler is interrupted at the claim's next renewal.
     *
     * @throws IllegalArgumentException if there is no such job, or it is done or has failed
     */
    public void cancel(long id) {
        table().cancel(id);
    }

    /** Retries the waiting, failed or cancelled jobs, and returns how many. A null state means failed. */
    public long retryAll(@Nullable String type, @Nullable JobState state) {
        return table().changeAll(NativeJobs.Change.RETRY, typeOrAll(type), state);
    }

    /** Cancels the waiting or running jobs, and returns how many. A null state means both. */
    public long cancelAll(@Nullable String type, @Nullable JobState state) {
        return table().changeAll(NativeJobs.Change.CANCEL, typeOrAll(type), state);
    }

    /** Deletes the jobs in any state but running, and returns how many. A null state means all that have ended. */
    public long purge(@Nullable String type, @Nullable JobState state) {
        return table().changeAll(NativeJobs.Change.PURGE, typeOrAll(type), state);
    }

    /** Once this has returned, no machine claims another job of the type. Running jobs continue. */
    public void pause(String type) {
        table().setPaused(Arguments.jobType(type), true);
    }

    /** Ends a pause. */
    public void resume(String type) {
        table().setPaused(Arguments.jobType(type), false);
    }
}
