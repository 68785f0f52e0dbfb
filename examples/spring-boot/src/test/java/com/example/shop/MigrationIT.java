package com.example.shop;

import java.sql.Connection;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.onelock.Onelock;
import org.redisson.api.RedissonClient;
import org.springframework.core.io.ClassPathResource;
import org.springframework.jdbc.datasource.init.ResourceDatabasePopulator;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

/** Two instances move from Redisson to onelock, one at a time. An overlap gives a member two open applications. */
@Timeout(300)
class MigrationIT {
    private interface LoanService {
        int submit(long member) throws Exception;
    }

    private static final int MEMBERS = 20;
    private static final int DUPLICATES = 8;
    private static final Duration TIMEOUT = Duration.ofSeconds(60);

    private final Stores stores = new Stores();
    @AutoClose("shutdownNow")
    private final ExecutorService clients = Executors.newCachedThreadPool();
    @AutoClose
    private final Onelock locks = Onelock.open(stores.locksUrl());
    @AutoClose("shutdown")
    private final RedissonClient redis = RedissonInstance.connect(stores);
    private long lastMember;

    MigrationIT() {
        new ResourceDatabasePopulator(new ClassPathResource("schema.sql")).execute(stores.dataSource);
    }

    @Test
    void noStageHasAnOverlap() throws Exception {
        try (RedissonInstance oldFirst = new RedissonInstance(stores, "loan:");
                RedissonInstance oldSecond = new RedissonInstance(stores, "loan:")) {
            checkExclusion(oldFirst::submit, oldSecond::submit);

            oldFirst.close();
            try (Instance newFirst = new Instance("first", stores)) {
                newFirst.awaitStart();
                checkExclusion(overHttp(newFirst), oldSecond::submit);
                checkThatAnOverlapIsNoticed(overHttp(newFirst));

                oldSecond.close();
                try (Instance newSecond = new Instance("second", stores)) {
                    newSecond.awaitStart();
                    checkExclusion(overHttp(newFirst), overHttp(newSecond));
                }
            }
        }
    }

    private static LoanService overHttp(Instance instance) {
        return member -> instance.post("/loans?amount=100&member=" + member).statusCode();
    }

    private void checkExclusion(LoanService one, LoanService other) throws Exception {
        assertThat(submitDuringHold(one, other)).containsExactly(200, 409);
        assertThat(submitDuringHold(other, one)).containsExactly(200, 409);
        for (int i = 0; i < MEMBERS; i++) {
            assertThat(submitAtOnce(one, other)).containsOnly(200, 409).containsOnlyOnce(200);
        }
        assertThat(stores.database.queryForList(
                "SELECT COUNT(*) FROM loan_application WHERE member_id > ? GROUP BY member_id", Integer.class,
                lastMember - MEMBERS - 2)).hasSize(MEMBERS + 2).containsOnly(1);
    }

    /** The mistake that a move can make: the two versions spell the key differently. */
    private void checkThatAnOverlapIsNoticed(LoanService service) throws Exception {
        try (RedissonInstance misspelled = new RedissonInstance(stores, "loans:")) {
            assertThat(submitDuringHold(service, misspelled::submit)).containsExactly(200, 200);
            assertThat(submitDuringHold(misspelled::submit, service)).containsExactly(200, 200);
        }
    }

    /** Stops the holder between its check and its insert, until the other one waits or has passed the check too. */
    private List<Integer> submitDuringHold(LoanService holder, LoanService other) throws Exception {
        long member = ++lastMember;
        List<Future<Integer>> statuses = new ArrayList<>();
        try (Connection applications = stores.blockWrites("loan_application")) {
            statuses.add(clients.submit(() -> holder.submit(member)));
            await().atMost(TIMEOUT).until(() -> stores.blockedInserts("loan_application") == 1);
            statuses.add(clients.submit(() -> other.submit(member)));
            await().atMost(TIMEOUT).until(
                    () -> hasWaiter("loan:" + member) || stores.blockedInserts("loan_application") == 2);
        }
        return results(statuses);
    }

    /** Redisson's waiters have no queue. They subscribe to the key's channel. */
    private boolean hasWaiter(String key) {
        return locks.status(key).waiterCount() > 0
                || redis.getTopic("redisson_lock__channel:{" + stores.prefix + key + "}").countSubscribers() > 0;
    }

    private List<Integer> submitAtOnce(LoanService one, LoanService other) throws Exception {
        long member = ++lastMember;
        List<Callable<Integer>> calls = new ArrayList<>();
        for (int i = 0; i < DUPLICATES; i++) {
            LoanService service = i % 2 == 0 ? one : other;
            calls.add(() -> service.submit(member));
        }
        return results(clients.invokeAll(calls));
    }

    private static List<Integer> results(List<Future<Integer>> futures) throws Exception {
        List<Integer> results = new ArrayList<>();
        for (Future<Integer> future : futures) {
            results.add(future.get());
        }
        return results;
    }
}
