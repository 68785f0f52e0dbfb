package com.example.shop;

import org.onelock.spring.JobHandler;
import org.onelock.spring.TransactionalJobs;
import org.onelock.spring.WithLock;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

@Service
public class Loans {
    public record Application(long id, long memberId, long amount) {
    }

    private static final long LOW_RISK_LIMIT = 10_000;

    private final JdbcClient database;
    private final TransactionalJobs jobs;

    Loans(JdbcClient database, TransactionalJobs jobs) {
        this.database = database;
        this.jobs = jobs;
    }

    /** The lock is released after the commit, so the next holder sees this application. */
    @Transactional
    @WithLock("loan:#{#memberId}")
    public Application submit(long memberId, long amount) {
        int open = database.sql("SELECT COUNT(*) FROM loan_application WHERE member_id = ? AND state = 'open'")
                .param(memberId).query(Integer.class).single();
        if (open > 0) {
            throw new RefusedException("the member already has an open application");
        }
        long id = database.sql("INSERT INTO loan_application (member_id, amount) VALUES (?, ?) RETURNING id")
                .params(memberId, amount).query(Long.class).single();
        Application application = new Application(id, memberId, amount);
        jobs.add("assess-risk", application);
        return application;
    }

    @JobHandler("assess-risk")
    public void assessRisk(Application application) {
        database.sql("UPDATE loan_application SET risk = ? WHERE id = ?")
                .params(application.amount() <= LOW_RISK_LIMIT ? "low" : "high", application.id()).update();
    }
}
