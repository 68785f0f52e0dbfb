/* Closing the store, and other calls, at awkward moments of a dispatcher's run. */
#include "jobs/fixture.h"

static onelock_store *to_close;
static atomic_bool closed;

/* A handle on the case's queue that the case's end does not close. */
static fixture *fixture_that_closes(const char *options, onelock_handler_fn handler)
{
    closed = false;
    EXPECT(ONELOCK_OK, onelock_open(store_url(queue_options(options).bytes).bytes, NULL, &to_close, &error));
    return fixture_open(to_close, NULL, handler);
}

static onelock_status close_the_store(const onelock_job *job, void *data, onelock_error *error)
{
    (void)job, (void)data, (void)error;
    onelock_close(to_close);
    closed = true;
    return ONELOCK_OK;
}

CASE(a_handler_may_close_the_store_and_its_job_is_recorded, 0)
{
    onelock_store *store = open_queue("");
    int64_t id = add_text(store, "t", "");
    fixture *fixture = fixture_that_closes("timeout=1h", close_the_store);
    EVENTUALLY(closed);
    EXPECT(ONELOCK_OK, fixture_await(fixture));
    assert_int_equal(show(store, id).job.state, ONELOCK_JOB_DONE);
}

static onelock_status ignore_everything(const onelock_job *job, void *data, onelock_error *error)
{
    (void)job, (void)error;
    ((fixture *)data)->running++;
    for (int64_t end = now_ms() + TEST_TIMEOUT_MS; !closed && now_ms() < end;) {
        usleep(1000);
    }
    return closed ? ONELOCK_OK : ONELOCK_INVALID;
}

CASE(a_close_does_not_wait_for_a_stuck_handler, 0)
{
    onelock_store *store = open_queue("");
    int64_t id = add_text(store, "t", "");
    fixture *fixture = fixture_that_closes("timeout=1s", ignore_everything);
    EVENTUALLY(fixture->running == 1);
    onelock_close(to_close);
    closed = true;
    fixture_await(fixture);
    assert_int_equal(show(store, id).job.state, ONELOCK_JOB_DONE);
}

static void close_at_start(const onelock_dispatch_event *event, void *store)
{
    if (event->kind == ONELOCK_DISPATCH_STARTED) {
        onelock_close(store);
    }
}

CASE(a_dispatcher_survives_a_close_from_its_hook_or_before_its_run, 0)
{
    add_text(open_queue(""), "t", "");
    onelock_store *store;
    EXPECT(ONELOCK_OK, onelock_open(store_url(queue_options("").bytes).bytes, NULL, &store, &error));
    onelock_dispatcher *dispatchers[2];
    for (size_t i = 0; i < 2; i++) {
        EXPECT(ONELOCK_OK,
               onelock_dispatcher_new(
                   store, ONELOCK_DISPATCHER_OPTIONS(.on_event = close_at_start, .on_event_data = store),
                   &dispatchers[i], &error));
        EXPECT(ONELOCK_OK, onelock_dispatcher_handle(dispatchers[i], "t", succeed, NULL, &error));
    }
    EXPECT(ONELOCK_OK, onelock_dispatcher_run(dispatchers[0], &error));
    EXPECT(ONELOCK_CANCELLED, onelock_dispatcher_run(dispatchers[1], &error));
    onelock_dispatcher_free(dispatchers[0]);
    onelock_dispatcher_free(dispatchers[1]);
}

static onelock_job *copy;

static onelock_status publish_copy(const onelock_job *job, void *data, onelock_error *error)
{
    copy = malloc(sizeof *copy);
    *copy = *job;
    return wait_for_latch(copy, data, error);
}

CASE(a_copy_of_a_job_can_be_checked_from_any_thread_while_its_handler_runs, 0)
{
    onelock_store *store = open_queue("ttl=1h");
    int64_t id = add_text(store, "t", "");
    fixture *fixture = fixture_open(store, NULL, publish_copy);
    EVENTUALLY(fixture->running == 1);
    EXPECT(ONELOCK_OK, onelock_job_check(copy, 0, &error));
    assert_in_range(onelock_job_remaining_ms(copy), 3000000, 3600000);
    job_copy listed = show(store, id);
    EXPECT(ONELOCK_INVALID, onelock_job_check(&listed.job, 0, &error));
    fixture->latch_open = true;
    EXPECT(ONELOCK_INVALID, onelock_job_check(copy, TEST_TIMEOUT_MS, &error));
    assert_int_equal(onelock_job_remaining_ms(copy), 0);
    EXPECT(ONELOCK_OK, fixture_stop(fixture, ONELOCK_FOREVER));
    free(copy);
}

static void let_updates(bool allowed)
{
    sql_text("%s", the_backend->abilities & POSTGRES_DIALECT
                       ? (allowed ? "GRANT UPDATE ON onelock_jobs_v1 TO " SQL_USER
                                  : "REVOKE UPDATE ON onelock_jobs_v1 FROM " SQL_USER)
                       : (allowed ? "ALTER TABLE onelock_jobs_v1 RENAME COLUMN other_name TO worker"
                                  : "ALTER TABLE onelock_jobs_v1 RENAME COLUMN worker TO other_name"));
}

CASE(an_error_that_no_retry_can_cure_ends_the_run_and_is_reported_once, NETWORKED)
{
    onelock_store *store = open_queue("timeout=1s");
    add_text(store, "t", "");
    fixture *fixture = fixture_open(store, ONELOCK_DISPATCHER_OPTIONS(.rest_ms = 20), succeed);
    EVENTUALLY(fixture->events[ONELOCK_DISPATCH_DONE] == 1);
    let_updates(false);
    onelock_status status = fixture_await(fixture);
    let_updates(true);
    REQUIRE(status != ONELOCK_OK && status != ONELOCK_UNAVAILABLE);
    assert_contains(fixture->result.message,
                    the_backend->abilities & POSTGRES_DIALECT ? "permission" : "worker");
    assert_int_equal(fixture->events[ONELOCK_DISPATCH_STORE_ERROR], 0);
}
