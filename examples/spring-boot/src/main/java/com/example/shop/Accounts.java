package com.example.shop;

import org.onelock.Job;
import org.onelock.spring.JobHandler;
import org.onelock.spring.RunOnce;
import org.onelock.spring.TransactionalJobs;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

@Service
public class Accounts {
    public record Account(long id, String email) {
    }

    private final JdbcClient database;
    private final TransactionalJobs jobs;

    Accounts(JdbcClient database, TransactionalJobs jobs) {
        this.database = database;
        this.jobs = jobs;
    }

    /**
     * One call runs, and its duplicates get its result. It still looks for the account, because a result is kept for
     * only an hour, and a process can die between its commit and the recording of its result.
     */
    @Transactional
    @RunOnce("register:#{#email}")
    public Account register(String email) {
        return database.sql("SELECT id, email FROM account WHERE email = ?")
                .param(email).query(Account.class).optional().orElseGet(() -> create(email));
    }

    private Account create(String email) {
        Account account = database.sql("INSERT INTO account (email) VALUES (?) RETURNING id, email")
                .param(email).query(Account.class).single();
        jobs.add("welcome", account);
        return account;
    }

    /** A job can run again after a crash. Its id stays the same, so the account gets one message. */
    @JobHandler("welcome")
    public void welcome(Account account, Job job) {
        database.sql("REPLACE INTO message (job_id, account_id, body) VALUES (?, ?, ?)")
                .params(job.id(), account.id(), "Welcome, " + account.email()).update();
    }
}
