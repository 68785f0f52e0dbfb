package org.onelock.spring;

import java.io.IOException;
import java.util.Objects;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.onelock.JobReceipt;
import org.onelock.Jobs;
import org.onelock.NewJob;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.dao.DataAccessException;
import org.springframework.jdbc.core.ConnectionCallback;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/**
 * Adds jobs in the current Spring transaction, so that they exist only if it commits. The application's
 * {@link DataSource} must reach the MySQL, MariaDB or PostgreSQL database of the jobs' store.
 */
public final class TransactionalJobs {
    private final Jobs jobs;
    private final ObjectProvider<DataSource> dataSources;
    private final Supplier<Json> json;

    TransactionalJobs(Jobs jobs, ObjectProvider<DataSource> dataSources, Supplier<Json> json) {
        this.jobs = jobs;
        this.dataSources = dataSources;
        this.json = json;
    }

    /** As {@link #add(NewJob)}, for the job that {@link #newJob} describes. */
    public JobReceipt add(String type, Object payload) {
        return add(newJob(type, payload));
    }

    /**
     * Adds a job.
     *
     * @throws IllegalStateException if this thread has no transaction on the application's DataSource
     * @throws DataAccessException if a statement fails; roll back then
     */
    public JobReceipt add(NewJob job) {
        DataSource dataSource = dataSources.getIfUnique();
        if (dataSource == null) {
            throw new IllegalStateException("the application has no single or primary DataSource: "
                    + "use Jobs.add(Connection, NewJob)");
        }
        if (!Transactions.isActive() || !TransactionSynchronizationManager.hasResource(dataSource)) {
            throw noTransaction();
        }
        // The template finds the transaction's connection, and translates an SQLException.
        ConnectionCallback<JobReceipt> add = connection -> {
            // Spring also binds a connection to a thread whose transaction is on another DataSource.
            if (connection.getAutoCommit()) {
                throw noTransaction();
            }
            return jobs.add(connection, job);
        };
        return Objects.requireNonNull(new JdbcTemplate(dataSource).execute(add));
    }

    private static IllegalStateException noTransaction() {
        return new IllegalStateException("this thread has no transaction on the DataSource: make the method "
                + "@Transactional, or use Jobs.add(NewJob) to add the job at once");
    }

    /** Describes a job as {@link JobHandler} reads it: a {@code String} or {@code byte[]} as it is, or else JSON. */
    public NewJob newJob(String type, Object payload) {
        Objects.requireNonNull(payload, "the payload is null");
        if (payload instanceof String text) {
            return NewJob.of(type, text);
        }
        if (payload instanceof byte[] bytes) {
            return NewJob.of(type, bytes);
        }
        try {
            return NewJob.of(type, json.get().write(payload, payload.getClass()));
        } catch (IOException failure) {
            throw new IllegalArgumentException("the payload cannot be written as JSON: " + failure, failure);
        }
    }
}
