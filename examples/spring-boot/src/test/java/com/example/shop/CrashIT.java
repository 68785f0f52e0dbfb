package com.example.shop;

import java.io.IOException;
import java.net.http.HttpResponse;
import java.sql.Connection;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.onelock.JobInfo;
import org.onelock.JobState;
import org.onelock.Jobs;
import org.onelock.Onelock;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

/** Two instances get conflicting requests. One is killed while it holds locks and runs jobs. */
@Timeout(300)
class CrashIT {
    private record Request(String path, Future<HttpResponse<String>> response) {
    }

    private static final int ROUNDS = 20;
    private static final int DUPLICATES = 8;
    private static final int ATTEMPTS = 10;
    private static final Duration TIMEOUT = Duration.ofSeconds(60);

    private final Stores stores = new Stores();
    private final List<Request> requests = new ArrayList<>();
    @AutoClose("shutdownNow")
    private final ExecutorService clients = Executors.newFixedThreadPool(2 * DUPLICATES);
    @AutoClose
    private final Onelock jobStore = Onelock.open(stores.jobsUrl());
    private final Jobs jobs = jobStore.jobs();
    @AutoClose
    private Instance victim;
    @AutoClose
    private Instance survivor;

    @Test
    void theRulesHoldAndEveryJobIsDone() throws Exception {
        victim = new Instance("victim", stores);
        survivor = new Instance("survivor", stores);
        victim.awaitStart();
        survivor.awaitStart();

        List<Long> interruptedJobs;
        try (Connection messages = stores.blockWrites("message")) {
            sendRounds(1, ROUNDS / 2);
            await().atMost(TIMEOUT).until(() -> allAnswered() && !welcomeJobsOnVictim().isEmpty());
            try (Connection memberships = stores.blockWrites("membership")) {
                // The victim stops in this request, with both of its keys held.
                send(victim, "/teams/0/members?user=0");
                await().atMost(TIMEOUT).until(() -> stores.blockedInserts("membership") == 1);
                sendRounds(ROUNDS / 2 + 1, ROUNDS);
                await().atMost(TIMEOUT).until(() -> stores.blockedInserts("membership") > 1);
                interruptedJobs = welcomeJobsOnVictim();
                victim.kill();
            }
        }
        await().atMost(TIMEOUT).until(this::allAnswered);

        checkResponses();
        checkTeams();
        assertThat(counts("SELECT COUNT(*) FROM loan_application GROUP BY member_id")).hasSize(ROUNDS).containsOnly(1);
        checkJobs(interruptedJobs);
    }

    /** In round N, users compete for team N, user N for teams, and member N and an address send duplicates. */
    private void sendRounds(int first, int last) {
        for (int round = first; round <= last; round++) {
            for (String path : List.of("/teams/%1$d/members?user=%2$d", "/teams/%2$d/members?user=%1$d",
                    "/loans?member=%1$d&amount=%2$d", "/accounts?email=user%1$d@example.org")) {
                for (int i = 0; i < DUPLICATES; i++) {
                    send(i % 2 == 0 ? victim : survivor, path.formatted(round, 1000 * round + i));
                }
            }
        }
    }

    private void send(Instance instance, String path) {
        requests.add(new Request(path, clients.submit(() -> postWithRetries(instance, path))));
    }

    private HttpResponse<String> postWithRetries(Instance first, String path) throws Exception {
        for (int attempt = 1; ; attempt++) {
            Instance instance = attempt == 1 ? first : survivor;
            try {
                HttpResponse<String> response = instance.post(path);
                if (response.statusCode() != 503 || attempt == ATTEMPTS) {
                    return response;
                }
            } catch (IOException failure) {
                if (instance == survivor) {
                    throw failure;
                }
            }
        }
    }

    private boolean allAnswered() {
        return requests.stream().allMatch(request -> request.response.isDone());
    }

    private List<Long> welcomeJobsOnVictim() {
        return jobs.list("welcome", JobState.RUNNING).stream().filter(job -> job.worker().equals(victim.name))
                .map(JobInfo::id).toList();
    }

    /** Every duplicate of a registration gets the one account. */
    private void checkResponses() throws Exception {
        for (Request request : requests) {
            HttpResponse<String> response = request.response.get();
            assertThat(response.statusCode()).as(request.path).isIn(200, 409);
            if (request.path.startsWith("/accounts")) {
                String email = request.path.substring(request.path.indexOf('=') + 1);
                long id = stores.database.queryForObject("SELECT id FROM account WHERE email = ?", Long.class, email);
                assertThat(response.body()).isEqualTo("{\"id\":%d,\"email\":\"%s\"}", id, email);
            }
        }
    }

    private void checkTeams() {
        assertThat(counts("SELECT COUNT(*) FROM membership WHERE team_id BETWEEN 1 AND 999 GROUP BY team_id"))
                .hasSize(ROUNDS).containsOnly(Teams.TEAM_SIZE);
        assertThat(counts("SELECT COUNT(*) FROM membership WHERE user_id BETWEEN 1 AND 999 GROUP BY user_id"))
                .hasSize(ROUNDS).containsOnly(Teams.TEAMS_PER_USER);
        assertThat(counts("SELECT COUNT(*) FROM membership WHERE team_id = 0")).containsExactly(1);
    }

    private void checkJobs(List<Long> interrupted) {
        await().atMost(TIMEOUT).untilAsserted(
                () -> assertThat(jobs.list(null, null)).extracting(JobInfo::state).containsOnly(JobState.DONE));
        assertThat(jobs.list(null, null)).hasSize(2 * ROUNDS);
        assertThat(jobs.list(null, null)).filteredOn(job -> interrupted.contains(job.id()))
                .isNotEmpty().allMatch(job -> job.attempts() > 1);
        assertThat(counts("SELECT COUNT(*) FROM message GROUP BY account_id")).hasSize(ROUNDS).containsOnly(1);
        assertThat(counts("SELECT COUNT(risk) FROM loan_application")).containsExactly(ROUNDS);
    }

    private List<Integer> counts(String query) {
        return stores.database.queryForList(query, Integer.class);
    }
}
