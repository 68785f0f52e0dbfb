/* Workers that die or freeze, and databases that go away. */
#include "jobs/fixture.h"
#include "jobs/run_log.h"
#include "transaction/client.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

/* For 20,000 jobs under a sanitizer: it fails when they stop moving, not when they are slow. */
#define WHILE_IT_RISES(count, goal)                                                                          \
    for (int64_t seen_; (seen_ = (count)) < (goal); usleep(20000))                                           \
    EVENTUALLY((count) != seen_)

static const char *run_log_path(void)
{
    static text path;
    return format_text(&path, "%s/run_log", scratch_directory());
}

static run_log *run_log_new(void)
{
    unlink(run_log_path());
    int fd = open(run_log_path(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    REQUIRE(ftruncate(fd, sizeof(run_log)) == 0);
    run_log *made = mmap(NULL, sizeof *made, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    REQUIRE(made != MAP_FAILED);
    return made;
}

static pid_t start_worker(const char *options, const char *workers, bool drain)
{
    text url = store_url(queue_options(options).bytes);
    return process_start(
        (const char *[]){WORKER_PATH, url.bytes, run_log_path(), workers, drain ? "drain" : NULL, NULL}, -1);
}

static int await_exit(pid_t pid)
{
    siginfo_t info = {0};
    EVENTUALLY(waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == pid);
    return process_end(pid, 0);
}

CASE(with_no_fault_each_of_many_jobs_runs_exactly_once, 0)
{
    onelock_store *store = open_queue("");
    run_log *run_log = run_log_new();
    add_many(store, "t", RUN_LOG_JOBS);
    pid_t workers[8];
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        workers[i] = start_worker("", "20", true);
    }
    WHILE_IT_RISES(run_log->total_runs, RUN_LOG_JOBS);
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        assert_int_equal(await_exit(workers[i]), 0);
    }
    for (size_t i = 0; i < RUN_LOG_JOBS; i++) {
        REQUIRE(run_log->runs[i] == 1 && run_log->endings[i] == 1);
    }
    assert_int_equal(counts_of(store, "t").done, RUN_LOG_JOBS);
}

CASE(no_job_is_lost_to_killed_workers_or_a_restart, 0)
{
    enum {
        KILLS = 12
    };
    onelock_store *store = open_queue("");
    run_log *run_log = run_log_new();
    add_many(store, "t", RUN_LOG_JOBS);
    pid_t workers[8];
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        workers[i] = start_worker("ttl=3s", "20", false);
    }
    for (size_t kill = 0; kill < KILLS; kill++) {
        EVENTUALLY((size_t)run_log->total_runs > (kill + 1) * RUN_LOG_JOBS / (KILLS + 4));
        process_end(workers[kill % COUNT_OF(workers)], SIGKILL);
        workers[kill % COUNT_OF(workers)] = start_worker("ttl=3s", "20", false);
        if (kill == KILLS / 2) {
            the_backend->restart(true);
        }
    }
    WHILE_IT_RISES(run_log->total_runs, RUN_LOG_JOBS);
    WHILE_IT_RISES(counts_of(store, "t").done, RUN_LOG_JOBS);
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        process_end(workers[i], SIGKILL);
    }
    for (size_t i = 0; i < RUN_LOG_JOBS; i++) {
        REQUIRE(run_log->runs[i] >= 1 && run_log->endings[i] <= 1);
    }
    onelock_job_counts counts = counts_of(store, "t");
    REQUIRE(counts.done == RUN_LOG_JOBS && counts.due + counts.delayed + counts.running + counts.failed == 0);
}

CASE(a_job_that_kills_its_worker_fails_and_its_neighbours_do_not, 0)
{
    onelock_store *store = open_queue("");
    run_log *run_log = run_log_new();
    int64_t killer = add(store, ONELOCK_NEW_JOB(.type = "t", .payload = "0 die", .payload_size = 5,
                                                .priority = 1, .max_attempts = 2));
    int64_t neighbour =
        add(store, ONELOCK_NEW_JOB(.type = "t", .payload = "1", .payload_size = 1, .max_attempts = 1));
    pid_t first = start_worker(SHORT_TTL, "1", true);
    EVENTUALLY(show(store, neighbour).job.state == ONELOCK_JOB_RUNNING);
    run_log->may_die = true;
    assert_int_equal(await_exit(first), SIGKILL);
    assert_int_equal(await_exit(start_worker(SHORT_TTL, "1", true)), SIGKILL);
    assert_int_equal(await_exit(start_worker(SHORT_TTL, "1", true)), 0);
    REQUIRE(run_log->runs[0] == 2 && run_log->runs[1] == 1);
    assert_int_equal(show(store, neighbour).job.state, ONELOCK_JOB_DONE);
    assert_int_equal(show(store, killer).job.state, ONELOCK_JOB_FAILED);
    assert_contains(show(store, killer).error.bytes, "died");
}

static onelock_status fail_for_good(const onelock_job *job, void *data, onelock_error *error)
{
    succeed(job, data, error);
    return ONELOCK_INVALID;
}

/* With SQLite, a worker that froze in the middle of a write would hold up everyone. */
static void freeze_between_writes(onelock_store *store, pid_t worker)
{
    sqlite3 *own = open_jobs_file(store);
    EVENTUALLY(sqlite3_exec(own, "BEGIN IMMEDIATE", NULL, NULL, NULL) == SQLITE_OK);
    process_freeze(worker);
    sqlite3_close(own);
}

CASE(a_frozen_workers_result_is_rejected_and_reopens_nothing, 0)
{
    onelock_store *store = open_queue("");
    run_log *run_log = run_log_new();
    int64_t id = add_text(store, "t", "0 stay");
    pid_t frozen = start_worker(SHORT_TTL, "1", false);
    EVENTUALLY(run_log->runs[0] == 1);
    if (the_backend->abilities & NETWORKED) {
        process_freeze(frozen);
    } else {
        freeze_between_writes(store, frozen);
    }
    EXPECT(ONELOCK_OK,
           fixture_await(fixture_open(store, ONELOCK_DISPATCHER_OPTIONS(.drain = true), fail_for_good)));
    process_thaw(frozen);
    EVENTUALLY(run_log->rejections == 1);
    process_end(frozen, SIGKILL);
    assert_int_equal(run_log->told, ONELOCK_LOST);
    onelock_job job = show(store, id).job;
    REQUIRE(job.state == ONELOCK_JOB_FAILED && job.attempt == 2 && run_log->endings[0] == 0);
}

static atomic_bool first_attempts_may_end;

/* A first attempt succeeds when the test allows it, whatever its time limit. A later one waits for the
 * latch. */
static onelock_status succeed_late(const onelock_job *job, void *data, onelock_error *error)
{
    fixture *fixture = data;
    bool is_first = job->attempt == 1;
    fixture->running++;
    while (!(is_first ? first_attempts_may_end : fixture->latch_open)) {
        usleep(1000);
    }
    fixture->running--;
    return is_first ? succeed(job, data, error) : ONELOCK_INVALID;
}

CASE(an_outdated_result_is_rejected_also_by_the_dispatcher_that_has_its_job_again, NETWORKED)
{
    onelock_store *store = open_queue("");
    relay *relay;
    int64_t id = add(store, ONELOCK_NEW_JOB(.type = "t", .time_limit_ms = 500));
    fixture *fixture = fixture_open(open_relayed(queue_options(SHORT_TTL).bytes, &relay), NULL, succeed_late);
    EVENTUALLY(fixture->running == 1);
    /* The pause has it claimed again in one round with another job, which then ends in one round with it. */
    EXPECT(ONELOCK_OK, onelock_jobs_pause(store, "t", true, &error));
    add_text(store, "t", "");
    EVENTUALLY(counts_of(store, "t").due == 2);
    EXPECT(ONELOCK_OK, onelock_jobs_pause(store, "t", false, &error));
    EVENTUALLY(fixture->running == 3);
    relay_set(relay, RELAY_CUT);
    first_attempts_may_end = true;
    EVENTUALLY(fixture->runs == 2);
    relay_set(relay, RELAY_FORWARD);
    EVENTUALLY(fixture->events[ONELOCK_DISPATCH_REJECTED] > 0);
    onelock_job_state state = show(store, id).job.state;
    fixture->latch_open = true;
    EXPECT(ONELOCK_OK, fixture_stop(fixture, ONELOCK_FOREVER));
    assert_int_not_equal(state, ONELOCK_JOB_DONE);
}

CASE(an_outage_is_reported_backed_off_from_and_ridden_out, NETWORKED)
{
    onelock_store *store = open_queue("");
    relay *relay;
    add_text(store, "t", "");
    fixture *fixture = fixture_open(open_relayed(queue_options("ttl=1h").bytes, &relay),
                                    ONELOCK_DISPATCHER_OPTIONS(.max_backoff_ms = 200), wait_for_latch);
    EVENTUALLY(fixture->running == 1);
    relay_set(relay, RELAY_CUT);
    fixture->latch_open = true;
    EVENTUALLY(fixture->events[ONELOCK_DISPATCH_STORE_ERROR] >= 5);
    assert_in_range(fixture->backoff_ms, 100, 200);
    add_text(store, "t", "");
    relay_set(relay, RELAY_FORWARD);
    EVENTUALLY(counts_of(store, "t").done == 2);
    assert_int_equal(fixture->runs, 2);
    EXPECT(ONELOCK_OK, fixture_stop(fixture, 0));
}

CASE(payloads_that_come_slowly_are_claimed_fewer_at_a_time, NETWORKED)
{
    static const char payload[128 * 1024];
    onelock_store *store = open_queue("");
    for (int i = 0; i < 64; i++) {
        add(store, ONELOCK_NEW_JOB(.type = "t", .payload = payload, .payload_size = sizeof payload));
    }
    relay *relay;
    onelock_store *slow = open_relayed(queue_options("ttl=3s&timeout=1s").bytes, &relay);
    /* For each 64 KiB, so that all of them together outlast the timeout. */
    relay_delay(relay, 10);
    fixture *fixture = fixture_open(slow, ONELOCK_DISPATCHER_OPTIONS(.most_workers = 32), succeed);
    WHILE_IT_RISES(fixture->events[ONELOCK_DISPATCH_DONE], 8);
    fixture_stop(fixture, ONELOCK_FOREVER);
}

CASE(a_handler_that_is_cut_off_is_told_before_its_job_runs_elsewhere, NETWORKED)
{
    onelock_store *store = open_queue("");
    relay *relay;
    add_text(store, "t", "");
    fixture *cut_off = fixture_open(open_relayed(queue_options(SHORT_TTL "&timeout=5s").bytes, &relay), NULL,
                                    wait_for_latch);
    EVENTUALLY(cut_off->running == 1);
    relay_set(relay, RELAY_STALL);
    fixture *contender = fixture_open(store, NULL, succeed);
    EVENTUALLY(contender->runs == 1);
    assert_int_equal(cut_off->running, 0);
    relay_set(relay, RELAY_FORWARD);
    EVENTUALLY(cut_off->events[ONELOCK_DISPATCH_REJECTED] == 1);
    EXPECT(ONELOCK_OK, fixture_stop(contender, ONELOCK_FOREVER));
    EXPECT(ONELOCK_OK, fixture_stop(cut_off, 0));
}

CASE(a_lost_reply_to_a_completion_repeats_the_record_and_not_the_job, NETWORKED)
{
    onelock_store *store = open_queue("");
    relay *relay;
    add_text(store, "t", "");
    fixture *fixture = fixture_open(open_relayed(queue_options("").bytes, &relay), NULL, wait_for_latch);
    EVENTUALLY(fixture->running == 1);
    relay_drop_reply_to(relay, "unique_key = NULL");
    fixture->latch_open = true;
    EVENTUALLY(fixture->events[ONELOCK_DISPATCH_DONE] == 1);
    REQUIRE(relay_caught(relay) == 1 && fixture->runs == 1 && counts_of(store, "t").done == 1);
    EXPECT(ONELOCK_OK, fixture_stop(fixture, 0));
}

CASE(a_dead_workers_job_that_stays_locked_holds_up_no_other, NETWORKED)
{
    onelock_store *store = open_queue("");
    int64_t id = add_text(store, "t", "");
    sql_text("UPDATE onelock_jobs_v1 SET state = 2, claim = 1 WHERE id = %lld", (long long)id);
    client dead = client_connect(the_sql_server.port);
    client_ask(&dead, "BEGIN");
    client_ask(&dead, TEXT("SELECT id FROM onelock_jobs_v1 WHERE id = %lld FOR UPDATE", (long long)id));
    int64_t other = add_text(store, "t", "");
    fixture *fixture = fixture_open(store, NULL, succeed);
    EVENTUALLY(show(store, other).job.state == ONELOCK_JOB_DONE);
    client_close(&dead);
    EVENTUALLY(show(store, id).job.state == ONELOCK_JOB_DONE);
    EXPECT(ONELOCK_OK, fixture_stop(fixture, 0));
}

/* A trigger answers the first three completions as the server does a deadlock's victim. What counts them is
 * not rolled back. */
static const char *const deadlocks[2][4] = {
    {"CREATE TABLE deadlocks (n INT) ENGINE = MEMORY",
     "CREATE TRIGGER deadlock BEFORE UPDATE ON onelock_jobs_v1 FOR EACH ROW "
     "IF NEW.state = 3 AND (SELECT COUNT(*) FROM deadlocks) < 3 THEN INSERT INTO deadlocks VALUES (1); "
     "SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213; END IF",
     "SELECT COUNT(*) FROM deadlocks", "DROP TRIGGER deadlock"},
    {"CREATE SEQUENCE deadlocks; CREATE FUNCTION deadlock() RETURNS trigger SECURITY DEFINER LANGUAGE "
     "plpgsql AS "
     "'BEGIN IF nextval(''deadlocks'') <= 3 THEN RAISE deadlock_detected; END IF; RETURN NEW; END'",
     "CREATE TRIGGER deadlock BEFORE UPDATE ON onelock_jobs_v1 FOR EACH ROW WHEN (NEW.state = 3) "
     "EXECUTE FUNCTION deadlock()",
     "SELECT last_value - 1 FROM deadlocks", "DROP TRIGGER deadlock ON onelock_jobs_v1"},
};

CASE(a_deadlock_on_completion_repeats_the_record_and_not_the_job, NETWORKED)
{
    const char *const *statements = deadlocks[on_postgres()];
    onelock_store *store = open_queue("");
    int64_t id = add_text(store, "t", "");
    sql_text("%s", statements[0]);
    sql_text("%s", statements[1]);
    fixture *fixture = fixture_open(store, ONELOCK_DISPATCHER_OPTIONS(.drain = true), succeed);
    EXPECT(ONELOCK_OK, fixture_await(fixture));
    sql_text("%s", statements[3]);
    assert_int_equal(sql_number("%s", statements[2]), 3);
    REQUIRE(fixture->runs == 1 && show(store, id).job.state == ONELOCK_JOB_DONE);
}

CASE(a_lost_reply_to_a_claim_costs_no_attempt, NETWORKED)
{
    onelock_store *store = open_queue("");
    relay *relay;
    int64_t id = add(store, ONELOCK_NEW_JOB(.type = "t", .max_attempts = 1));
    onelock_store *relayed = open_relayed(queue_options("ttl=1h").bytes, &relay);
    relay_drop_reply_to(relay, "progress < 2");
    fixture *fixture = fixture_open(relayed, ONELOCK_DISPATCHER_OPTIONS(.drain = true), succeed);
    EXPECT(ONELOCK_OK, fixture_await(fixture));
    onelock_job job = show(store, id).job;
    REQUIRE(relay_caught(relay) == 1 && fixture->runs == 1 && job.state == ONELOCK_JOB_DONE &&
            job.attempt == 1);
    assert_int_equal(fixture->events[ONELOCK_DISPATCH_HANDED_BACK], 1);
}
