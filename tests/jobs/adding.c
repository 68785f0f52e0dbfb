/* Adding jobs, looking at them and managing them. */
#include "jobs/fixture.h"
#include "transaction/client.h"

#define DRAINING ONELOCK_DISPATCHER_OPTIONS(.most_workers = 1, .drain = true)

static char large[ONELOCK_PAYLOAD_MAX + 1];

static onelock_status expect_large(const onelock_job *job, void *data, onelock_error *error)
{
    bool same =
        job->payload_size == ONELOCK_PAYLOAD_MAX && memcmp(job->payload, large, ONELOCK_PAYLOAD_MAX) == 0;
    return same && job->payload[job->payload_size] == '\0' ? succeed(job, data, error) : ONELOCK_INVALID;
}

CASE(the_largest_payload_arrives_whole_and_a_larger_one_adds_nothing, 0)
{
    onelock_store *store = open_queue("");
    for (size_t i = 0; i < sizeof large; i++) {
        large[i] = (char)(i * 7 + i / 256);
    }
    onelock_new_job jobs[6];
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        jobs[i] =
            *ONELOCK_NEW_JOB(.type = "t", .payload = large, .payload_size = ONELOCK_PAYLOAD_MAX + (i == 5));
    }
    onelock_error refusal;
    assert_int_equal(onelock_jobs_add(store, jobs, 6, NULL, &refusal), ONELOCK_INVALID);
    assert_contains(refusal.message, "1048576");
    assert_int_equal(counts_of(store, "t").due, 0);
    EXPECT(ONELOCK_OK, onelock_jobs_add(store, jobs, 5, NULL, &error));
    EXPECT(ONELOCK_OK, fixture_await(fixture_open(store, DRAINING, expect_large)));
    assert_int_equal(counts_of(store, "t").done, 5);
}

CASE(wrong_jobs_and_stores_without_jobs_are_refused, 0)
{
    onelock_store *store = open_queue("");
    EXPECT(ONELOCK_INVALID, onelock_jobs_add(store, ONELOCK_NEW_JOB(.type = ""), 1, NULL, &error));
    EXPECT(ONELOCK_INVALID,
           onelock_jobs_add(store, ONELOCK_NEW_JOB(.type = TEXT("%0129d", 1)), 1, NULL, &error));
    EXPECT(ONELOCK_INVALID,
           onelock_jobs_add(store, ONELOCK_NEW_JOB(.type = "t", .delay_ms = -1), 1, NULL, &error));
    EXPECT(ONELOCK_INVALID,
           onelock_jobs_add(store, ONELOCK_NEW_JOB(.type = "t", .payload_size = 1), 1, NULL, &error));
    EXPECT(ONELOCK_UNSUPPORTED,
           onelock_jobs_add(open_url("memory://", NULL), ONELOCK_NEW_JOB(.type = "t"), 1, NULL, &error));
    EXPECT(ONELOCK_INVALID, onelock_jobs_retry(store, INT64_MAX, &error));
}

CASE(a_payload_without_its_size_is_refused_and_an_empty_one_is_added, 0)
{
    onelock_store *store = open_queue("");
    EXPECT_CAUSE(ONELOCK_INVALID, "no payload_size",
                 onelock_jobs_add(store, ONELOCK_NEW_JOB(.type = "t", .payload = "text"), 1, NULL, &error));
    assert_int_equal(counts_of(store, "t").due, 0);
    add(store, ONELOCK_NEW_JOB(.type = "t", .payload = ""));
    add(store, ONELOCK_NEW_JOB(.type = "t", .payload = "text", .payload_size = 0));
    onelock_new_job sized_later = *ONELOCK_NEW_JOB(.type = "t", .payload = "text");
    sized_later.payload_size = 0;
    assert_int_equal(show(store, add(store, &sized_later)).job.payload_size, 0);
}

CASE(types_are_bytes_and_a_prefix_keeps_its_jobs_to_itself, 0)
{
    onelock_store *store = open_queue("");
    const char *types[] = {
        "mail", "Mail", "mail ", "m\xc3\xa4il", "'; DROP TABLE x; -- \\ $1 %\xff", TEXT("%0128d", 1)};
    int64_t id = 0;
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        id = add(store, ONELOCK_NEW_JOB(.type = types[i], .unique_key = types[4]));
    }
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        assert_int_equal(counts_of(store, types[i]).due, 1);
    }
    onelock_store *other = open_queue("");
    assert_int_equal(counts_of(other, NULL).due, 0);
    EXPECT(ONELOCK_INVALID, onelock_jobs_cancel(other, id, &error));
}

static bool add_the_same(size_t index, void *store)
{
    (void)index;
    onelock_receipt receipt;
    return onelock_jobs_add(store, ONELOCK_NEW_JOB(.type = "t", .unique_key = "u"), 1, &receipt, NULL) ==
               ONELOCK_OK &&
           receipt.id > 0;
}

CASE(a_unique_key_admits_one_job_until_that_has_ended, 0)
{
    onelock_store *store = open_queue("");
    on_threads(8, add_the_same, store);
    assert_int_equal(counts_of(store, "t").due, 1);
    EXPECT(ONELOCK_OK, fixture_await(fixture_open(store, DRAINING, succeed)));

    onelock_new_job twins[] = {*ONELOCK_NEW_JOB(.type = "t", .unique_key = "u"),
                               *ONELOCK_NEW_JOB(.type = "t", .unique_key = "u")};
    onelock_receipt receipts[2];
    EXPECT(ONELOCK_OK, onelock_jobs_add(store, twins, 2, receipts, &error));
    REQUIRE(receipts[0].added && !receipts[1].added && receipts[0].id == receipts[1].id);
}

static char order[8];

static onelock_status note_order(const onelock_job *job, void *data, onelock_error *error)
{
    order[((fixture *)data)->runs] = *job->payload;
    return succeed(job, data, error);
}

CASE(the_highest_priority_goes_first_and_then_the_oldest, 0)
{
    onelock_store *store = open_queue("");
    const int32_t priorities[] = {0, INT32_MIN, 5, 0, INT32_MAX};
    for (size_t i = 0; i < COUNT_OF(priorities); i++) {
        add(store, ONELOCK_NEW_JOB(.type = "t", .payload = &"abcde"[i], .payload_size = 1,
                                   .priority = priorities[i]));
    }
    EXPECT(ONELOCK_OK, fixture_await(fixture_open(store, DRAINING, note_order)));
    assert_string_equal(order, "ecadb");
}

CASE(delayed_jobs_that_are_due_go_by_priority_among_the_others, 0)
{
    onelock_store *store = open_queue("");
    const struct {
        int32_t priority;
        int64_t delay_ms;
    } jobs[] = {{1, 1}, {2, 0}, {INT32_MAX, 3600000}, {3, 20}, {INT32_MIN, 0}};
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        add(store, ONELOCK_NEW_JOB(.type = "t", .payload = &"abcde"[i], .payload_size = 1,
                                   .priority = jobs[i].priority, .delay_ms = jobs[i].delay_ms));
    }
    EVENTUALLY(counts_of(store, "t").due == 4);
    memset(order, 0, sizeof order);
    EXPECT(ONELOCK_OK, fixture_await(fixture_open(store, DRAINING, note_order)));
    assert_string_equal(order, "dbae");
}

CASE(many_delayed_jobs_that_come_due_together_all_run_without_a_rest, 0)
{
    static onelock_new_job jobs[1500];
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        jobs[i] = *ONELOCK_NEW_JOB(.type = "t", .delay_ms = 1);
    }
    onelock_store *store = open_queue("timeout=20s");
    EXPECT(ONELOCK_OK, onelock_jobs_add(store, jobs, COUNT_OF(jobs), NULL, &error));
    EVENTUALLY(counts_of(store, "t").delayed == 0);
    fixture *fixture =
        fixture_open(store, ONELOCK_DISPATCHER_OPTIONS(.most_workers = 600, .rest_ms = 3600000), succeed);
    EVENTUALLY(fixture->events[ONELOCK_DISPATCH_DONE] == COUNT_OF(jobs));
    EXPECT(ONELOCK_OK, fixture_stop(fixture, ONELOCK_FOREVER));
}

CASE(a_delayed_job_waits_until_it_is_due_or_retried, 0)
{
    onelock_store *store = open_queue("");
    int64_t far = add(store, ONELOCK_NEW_JOB(.type = "t", .delay_ms = 3600000));
    int64_t near = add(store, ONELOCK_NEW_JOB(.type = "t", .delay_ms = 300));
    fixture *fixture = fixture_open(store, NULL, succeed);
    EVENTUALLY(show(store, near).job.state == ONELOCK_JOB_DONE);
    onelock_job job = show(store, near).job;
    REQUIRE(job.due_ms >= job.added_ms + 300);
    assert_int_equal(counts_of(store, "t").delayed, 1);
    EXPECT(ONELOCK_INVALID, onelock_jobs_cancel(store, near, &error));
    EXPECT(ONELOCK_INVALID, onelock_jobs_retry(store, near, &error));
    EXPECT(ONELOCK_OK, onelock_jobs_retry(store, far, &error));
    EVENTUALLY(counts_of(store, "t").done == 2);
    EXPECT(ONELOCK_OK, fixture_stop(fixture, 0));
}

CASE(due_times_ignore_the_time_zone, NETWORKED)
{
    const char *setting =
        on_postgres() ? "ALTER DATABASE " SQL_DATABASE " SET timezone" : "SET GLOBAL time_zone";
    sql_text("%s = '+09:00'", setting);
    onelock_store *store = open_queue("");
    int64_t id = add(store, ONELOCK_NEW_JOB(.type = "t", .delay_ms = 3600000));
    sql_text("%s = '-09:00'", setting);
    onelock_store *other = open_store(queue_options("").bytes);
    add_text(other, "t", "");
    sql_text("%s = '+00:00'", setting);
    assert_in_range(show(other, id).job.added_ms / 1000, time(NULL) - TEST_TIMEOUT_MS / 1000, time(NULL) + 1);
    REQUIRE(counts_of(store, "t").due == 1 && counts_of(other, "t").delayed == 1);
}

static void add_in_sqlite(onelock_store *store, const char *ending)
{
    sqlite3 *own = open_jobs_file(store);
    REQUIRE(sqlite3_exec(own, "BEGIN", NULL, NULL, NULL) == SQLITE_OK);
    EXPECT(ONELOCK_OK, onelock_jobs_add_sqlite(store, own, ONELOCK_NEW_JOB(.type = "t"), 1, NULL, &error));
    assert_int_equal(counts_of(store, "t").due, 0);
    REQUIRE(sqlite3_exec(own, ending, NULL, NULL, NULL) == SQLITE_OK);
    sqlite3_close(own);
}

static void add_on_server(onelock_store *store, const char *ending)
{
    const onelock_new_job *job = ONELOCK_NEW_JOB(.type = "t", .payload = "a;\0'b", .payload_size = 5);
    onelock_receipt receipt;
    client own = client_connect(the_port);
    client_ask(&own, "BEGIN");
    EXPECT(ONELOCK_OK, client_add(&own, store, job, &receipt, &error));
    REQUIRE(receipt.added && receipt.id > 0);
    assert_int_equal(counts_of(store, "t").due, 0);
    assert_string_equal(client_ask(&own, ending).bytes, "");
    client_close(&own);
}

CASE(a_job_in_the_callers_transaction_exists_only_if_that_commits, 0)
{
    if (the_backend->abilities & NETWORKED) {
        sql_text("DROP TABLE IF EXISTS onelock_jobs_v1, onelock_job_types_v1");
    }
    onelock_store *store = open_queue("");
    void (*add_and_end)(onelock_store *, const char *) =
        the_backend->abilities & NETWORKED ? add_on_server : add_in_sqlite;
    add_and_end(store, "ROLLBACK");
    assert_int_equal(counts_of(store, "t").due, 0);
    add_and_end(store, "COMMIT");
    assert_int_equal(counts_of(store, "t").due, 1);
}

/* PostgreSQL keeps the plan that it has made by a statement's sixth run. */
CASE(plans_that_are_made_while_the_table_is_small_do_not_read_all_of_it, POSTGRES_DIALECT | NO_POLLING)
{
    enum {
        JOBS = 12
    };
    sql_text("DROP TABLE IF EXISTS onelock_jobs_v1");
    onelock_store *store = open_queue("");
    add_text(store, "other", "");
    sql_text("VACUUM ANALYZE onelock_jobs_v1");
    fixture *fixture = fixture_open(store, NULL, succeed);
    for (int done = 1; done <= JOBS; done++) {
        add(store, ONELOCK_NEW_JOB(.type = "t", .unique_key = "u"));
        EVENTUALLY(fixture->events[ONELOCK_DISPATCH_DONE] == done);
    }
    EXPECT(ONELOCK_OK, fixture_stop(fixture, ONELOCK_FOREVER));
    close_store(store);
    const char *counts = "FROM pg_stat_user_tables WHERE relname = 'onelock_jobs_v1'";
    EVENTUALLY(sql_number("SELECT n_tup_ins + n_tup_upd %s", counts) > 3 * (int64_t)JOBS);
    assert_int_equal(sql_number("SELECT seq_tup_read %s", counts), 0);
}

CASE(an_add_whose_reply_is_lost_is_unknown_and_not_repeated, NETWORKED)
{
    onelock_store *store = open_queue("");
    relay *relay;
    onelock_store *relayed = open_relayed(queue_options("").bytes, &relay);
    add_text(store, "t", "");
    relay_drop_reply_to(relay, "INTO onelock_jobs_v1");
    EXPECT(ONELOCK_UNKNOWN, onelock_jobs_add(relayed, ONELOCK_NEW_JOB(.type = "t"), 1, NULL, &error));
    assert_in_range(counts_of(store, "t").due, 1, 2);
}

static void count_rising(const onelock_job *job, void *data)
{
    int64_t *seen = data;
    seen[0] += job->id > seen[1];
    seen[1] = job->id;
}

CASE(a_listing_goes_by_state_and_past_a_page, 0)
{
    onelock_store *store = open_queue("");
    add_many(store, "t", 2500);
    int64_t id = add_text(store, "t", "");
    add_text(store, "other", "");
    EXPECT(ONELOCK_OK, onelock_jobs_cancel(store, id, &error));
    EXPECT(ONELOCK_OK, onelock_jobs_cancel(store, id, &error));
    int64_t waiting[2] = {0};
    int64_t all[2] = {0};
    EXPECT(ONELOCK_OK, onelock_jobs_list(store, "t", ONELOCK_JOB_WAITING, count_rising, waiting, &error));
    EXPECT(ONELOCK_OK, onelock_jobs_list(store, NULL, ONELOCK_JOB_ANY, count_rising, all, &error));
    assert_int_equal(waiting[0], 2500);
    assert_int_equal(all[0], 2502);
    assert_int_equal(counts_of(store, "t").cancelled, 1);
    EVENTUALLY(counts_of(store, "t").oldest_wait_ms > 0);
}
