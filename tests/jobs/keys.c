/* Jobs with a key. */
#include "jobs/fixture.h"
#include "transaction/client.h"

static int64_t add_with_key(onelock_store *store, const char *type, const char *key, const char *payload)
{
    return add(store, ONELOCK_NEW_JOB(.type = type, .payload = payload, .payload_size = strlen(payload),
                                      .key = key));
}

enum {
    KEYS = 3,
    JOBS = 240
};

static struct {
    atomic_int running;
    _Atomic int64_t last_id[2];
} by_key[KEYS];
static atomic_int violations;

static onelock_status check_turn(const onelock_job *job, void *data, onelock_error *error)
{
    size_t key = (size_t)(*job->key - '0');
    violations += by_key[key].running++ > 0 || job->attempt != 1;
    violations += atomic_exchange(&by_key[key].last_id[*job->type == 't'], job->id) > job->id;
    usleep(500);
    by_key[key].running--;
    return succeed(job, data, error);
}

CASE(jobs_with_one_key_run_one_at_a_time_and_in_order, 0)
{
    onelock_store *store = open_queue("");
    for (int i = 0; i < JOBS; i++) {
        add_with_key(store, i % 40 == 7 ? "u" : "t", TEXT("%d", i % KEYS), "");
    }
    fixture *fixtures[3];
    for (size_t i = 0; i < COUNT_OF(fixtures); i++) {
        fixtures[i] = fixture_new(open_store(queue_options("").bytes),
                                  ONELOCK_DISPATCHER_OPTIONS(.queue_size = i, .rest_ms = 50, .drain = true));
        fixture_handle(fixtures[i], "t", check_turn);
        fixture_handle(fixtures[i], "u", check_turn);
        fixture_start(fixtures[i]);
    }
    for (size_t i = 0; i < COUNT_OF(fixtures); i++) {
        EXPECT(ONELOCK_OK, fixture_await(fixtures[i]));
    }
    assert_int_equal(violations, 0);
    assert_int_equal(counts_of(store, "t").done + counts_of(store, "u").done, JOBS);
}

CASE(a_job_that_waits_for_its_key_uses_no_worker_and_no_attempt, 0)
{
    onelock_store *store = open_queue(SHORT_TTL);
    int64_t last = 0;
    for (int i = 0; i < 20; i++) {
        last = add_with_key(store, "t", "busy", "");
    }
    add_with_key(store, "t", "other", "");
    add_text(store, "t", "");
    /* With this poll interval, only the job that ends can unblock the next. */
    fixture *fixture = fixture_open(store, ONELOCK_DISPATCHER_OPTIONS(.rest_ms = 3600000), wait_for_latch);
    EVENTUALLY(fixture->running == 3 && counts_of(store, "t").due == 19);
    onelock_job waiting = show(store, last).job;
    assert_true(waiting.attempt == 0 && waiting.due_ms == waiting.added_ms);

    /* The key's lease is renewed. */
    struct fixture *second = fixture_new(store, ONELOCK_DISPATCHER_OPTIONS(.rest_ms = 20));
    fixture_handle(second, "u", succeed);
    fixture_start(second);
    add_with_key(store, "u", "busy", "");
    THROUGHOUT(SHORT_TTL_MS + 200, second->runs == 0 && fixture->running == 3);
    EXPECT(ONELOCK_OK, fixture_stop(second, 0));
    fixture->latch_open = true;
    EVENTUALLY(counts_of(store, "t").done == 22);
    EXPECT(ONELOCK_OK, fixture_stop(fixture, 0));
}

static atomic_bool was_told;

static onelock_status stay_after_being_told(const onelock_job *job, void *data, onelock_error *error)
{
    fixture *fixture = data;
    fixture->runs++;
    while (*job->payload && !fixture->latch_open) {
        was_told |= onelock_job_check(job, 0, error) == ONELOCK_LOST;
        usleep(1000);
    }
    return ONELOCK_OK;
}

CASE(a_cancelled_job_keeps_its_key_while_its_handler_stops, 0)
{
    onelock_store *store = open_queue("ttl=4s");
    int64_t id = add_with_key(store, "t", "key", "stay");
    add_with_key(store, "t", "key", "");
    fixture *fixture = fixture_open(store, ONELOCK_DISPATCHER_OPTIONS(.rest_ms = 20), stay_after_being_told);
    EVENTUALLY(fixture->runs == 1);
    EXPECT(ONELOCK_OK, onelock_jobs_cancel(store, id, &error));
    EXPECT(ONELOCK_OK, onelock_jobs_purge(store, "t", ONELOCK_JOB_CANCELLED, NULL, &error));
    EVENTUALLY(was_told);
    THROUGHOUT(200, fixture->runs == 1);
    fixture->latch_open = true;
    EVENTUALLY(counts_of(store, "t").done == 1);
    EXPECT(ONELOCK_OK, fixture_stop(fixture, 0));
}

static onelock_status fail_if_told(const onelock_job *job, void *data, onelock_error *error)
{
    return *job->payload ? onelock_job_check(job, ONELOCK_FOREVER, error) : succeed(job, data, error);
}

static void expect_key(const onelock_job *job, void *key)
{
    assert_string_equal(job->key, key);
}

CASE(a_job_with_a_key_keeps_its_other_settings_and_its_retry_blocks_nobody, 0)
{
    onelock_store *store = open_queue("");
    const char *key = TEXT("'\xff%0510d", 1);
    const onelock_new_job *job = ONELOCK_NEW_JOB(.type = "t", .payload = "fail", .payload_size = 4,
                                                 .unique_key = "once", .time_limit_ms = 20, .key = key);
    int64_t id = add(store, job);
    onelock_new_job batch[] = {*ONELOCK_NEW_JOB(.type = "t", .key = key), *job};
    batch[1].key = "another";
    onelock_receipt receipts[2];
    EXPECT(ONELOCK_OK, onelock_jobs_add(store, batch, 2, receipts, &error));
    assert_true(receipts[0].added && !receipts[1].added && receipts[1].id == id);
    fixture *fixture =
        fixture_open(store, ONELOCK_DISPATCHER_OPTIONS(.retry_ms = 3600000, .drain = true), fail_if_told);
    EXPECT(ONELOCK_OK, fixture_await(fixture));
    assert_contains(show(store, id).error.bytes, "time limit of 20 ms");
    assert_int_equal(show(store, receipts[0].id).job.state, ONELOCK_JOB_DONE);
    EXPECT(ONELOCK_OK, onelock_jobs_show(store, id, expect_key, (char *)key, &error));
    EXPECT(ONELOCK_INVALID,
           onelock_jobs_add(store, ONELOCK_NEW_JOB(.type = "t", .key = ""), 1, NULL, &error));
}

static long long rows_with_key(const char *key)
{
    return sql_number("SELECT COUNT(*) FROM onelock_job_keys_v1 WHERE job_key LIKE '%%%s'", key);
}

CASE(a_key_is_added_in_the_callers_transaction_and_deleted_after_its_job, NETWORKED)
{
    onelock_store *store = open_queue("");
    client client = client_connect(the_port);
    for (int commits = 0; commits < 2; commits++) {
        client_ask(&client, "BEGIN");
        EXPECT(ONELOCK_OK,
               client_add(&client, store, ONELOCK_NEW_JOB(.type = "u", .key = "purged"), NULL, &error));
        client_ask(&client, commits ? "COMMIT" : "ROLLBACK");
        assert_int_equal(rows_with_key("purged"), commits);
    }
    client_close(&client);
    EXPECT(ONELOCK_OK, onelock_jobs_purge(store, "u", ONELOCK_JOB_WAITING, NULL, &error));
    add_with_key(store, "t", "done", "");
    fixture *fixture = fixture_open(store, ONELOCK_DISPATCHER_OPTIONS(.rest_ms = 20), succeed);
    EVENTUALLY(fixture->runs == 1 && rows_with_key("purged") + rows_with_key("done") == 0);
    EXPECT(ONELOCK_OK, fixture_stop(fixture, 0));
}

CASE(a_job_whose_key_is_missing_fails_and_does_not_run, NETWORKED)
{
    onelock_store *store = open_queue("");
    int64_t id = add_with_key(store, "t", "key", "");
    sql_text("DELETE FROM onelock_job_keys_v1 WHERE job_id = %lld", (long long)id);
    sql_text("UPDATE onelock_jobs_v1 SET added_ms = added_ms - 61000 WHERE id = %lld", (long long)id);
    fixture *fixture = fixture_open(store, ONELOCK_DISPATCHER_OPTIONS(.drain = true), succeed);
    EXPECT(ONELOCK_OK, fixture_await(fixture));
    assert_int_equal(fixture->runs, 0);
    assert_contains(show(store, id).error.bytes, "its key is missing");
}
