/* The pool, the local queue, the switch, stopping and failures. */
#include "jobs/dispatcher.h"
#include "jobs/fixture.h"

CASE(no_more_is_claimed_than_the_pool_and_its_queue_hold, 0)
{
    onelock_store *store = open_queue("");
    add_many(store, "t", 50);
    fixture *fixture =
        fixture_open(store, ONELOCK_DISPATCHER_OPTIONS(.name = "clerk", .queue_size = 5), wait_for_latch);
    EVENTUALLY(fixture->running == 5 && counts_of(store, "t").running == 10);
    THROUGHOUT(200, fixture->running == 5 && counts_of(store, "t").running == 10);
    fixture->latch_open = true;
    EVENTUALLY(counts_of(store, "t").done == 50);
    int64_t id = add_text(store, "t", "");
    EVENTUALLY(strcmp(show(store, id).worker.bytes, "clerk") == 0 &&
               fixture->events[ONELOCK_DISPATCH_DONE] == 51);
    EXPECT(ONELOCK_OK, fixture_stop(fixture, 0));
    assert_int_equal(fixture->runs, 51);
    assert_int_equal(fixture->events[ONELOCK_DISPATCH_STARTED], 1);
}

static _Atomic long last_let_through;

static onelock_status wait_for_turn(const onelock_job *job, void *data, onelock_error *error)
{
    (void)data;
    onelock_status status = ONELOCK_OK;
    while (strtol(job->payload, NULL, 10) > last_let_through && status == ONELOCK_OK) {
        status = onelock_job_check(job, 2, error);
    }
    return status;
}

CASE(the_queue_is_refilled_when_it_falls_below_two_and_no_sooner, 0)
{
    onelock_store *store = open_queue("ttl=1h");
    add_many(store, "t", 50);
    last_let_through = -1;
    fixture *fixture = fixture_open(store, ONELOCK_DISPATCHER_OPTIONS(.queue_size = 5), wait_for_turn);
    EVENTUALLY(counts_of(store, "t").running == 10);
    last_let_through = 2;
    EVENTUALLY(counts_of(store, "t").done == 3);
    THROUGHOUT(200, counts_of(store, "t").running == 7);
    last_let_through = 3;
    EVENTUALLY(counts_of(store, "t").done == 4 && counts_of(store, "t").running == 10);
    EXPECT(ONELOCK_OK, fixture_stop(fixture, 0));
}

/* To see these pass would take half a minute. Other cases set shorter ones, and see them kept. */
CASE(the_rest_is_one_second_and_the_longest_backoff_ten_by_default, 0)
{
    onelock_dispatcher *dispatcher;
    EXPECT(ONELOCK_OK, onelock_dispatcher_new(open_queue(""), NULL, &dispatcher, &error));
    assert_int_equal(dispatcher->options.rest_ms, 1000);
    assert_int_equal(dispatcher->options.max_backoff_ms, 10000);
    onelock_dispatcher_free(dispatcher);
}

CASE(the_pool_grows_with_the_work_and_shrinks_when_idle, 0)
{
    onelock_store *store = open_queue("");
    fixture *fixture =
        fixture_open(store, ONELOCK_DISPATCHER_OPTIONS(.least_workers = 1, .most_workers = 20, .idle_ms = 50),
                     wait_for_latch);
    add_many(store, "t", 20);
    EVENTUALLY(fixture->running == 20);
    size_t threads = count_threads();
    fixture->latch_open = true;
    EVENTUALLY(count_threads() <= threads - 19);
    add_text(store, "t", "");
    EVENTUALLY(fixture->runs == 21);
    EXPECT(ONELOCK_OK, fixture_stop(fixture, ONELOCK_FOREVER));
}

static onelock_status wait_if_told(const onelock_job *job, void *data, onelock_error *error)
{
    return strcmp(job->payload, "wait") == 0 ? wait_for_latch(job, data, error) : ONELOCK_OK;
}

CASE(slow_jobs_that_follow_quick_ones_still_run_side_by_side, 0)
{
    onelock_store *store = open_queue("ttl=1h");
    add_many(store, "t", 50);
    for (int i = 0; i < 5; i++) {
        add_text(store, "t", "wait");
    }
    fixture *fixture = fixture_open(store, NULL, wait_if_told);
    EVENTUALLY(fixture->running == 5);
    fixture->latch_open = true;
    EXPECT(ONELOCK_OK, fixture_stop(fixture, ONELOCK_FOREVER));
}

static atomic_int runs_before_the_rare;

static onelock_status note_rare(const onelock_job *job, void *data, onelock_error *error)
{
    runs_before_the_rare = ((fixture *)data)->runs;
    return succeed(job, data, error);
}

CASE(a_busy_type_starves_no_other, 0)
{
    onelock_store *store = open_queue("");
    add_many(store, "t", 300);
    add_many(store, "rare", 3);
    add_text(store, "unhandled", "");
    fixture *fixture = fixture_new(store, ONELOCK_DISPATCHER_OPTIONS(.drain = true));
    fixture_handle(fixture, "t", succeed);
    fixture_handle(fixture, "rare", note_rare);
    fixture_start(fixture);
    EXPECT(ONELOCK_OK, fixture_await(fixture));
    assert_int_equal(fixture->runs, 303);
    assert_in_range(runs_before_the_rare, 2, 20);
    assert_int_equal(counts_of(store, "unhandled").due, 1);
}

CASE(an_added_job_wakes_a_resting_dispatcher, POSTGRES_DIALECT | NO_POLLING)
{
    onelock_store *store = open_queue("");
    add_text(store, "t", "");
    fixture *fixture = fixture_open(store, ONELOCK_DISPATCHER_OPTIONS(.rest_ms = 3600000), succeed);
    for (int done = 1; done < 5; done++) {
        EVENTUALLY(fixture->events[ONELOCK_DISPATCH_DONE] == done);
        add_text(store, "t", "");
    }
    EXPECT(ONELOCK_OK, fixture_stop(fixture, ONELOCK_FOREVER));
}

CASE(nothing_is_claimed_once_a_pause_has_returned, 0)
{
    onelock_store *store = open_queue("");
    add_many(store, "t", 5000);
    fixture *fixtures[3];
    for (size_t i = 0; i < COUNT_OF(fixtures); i++) {
        fixtures[i] = fixture_open(open_store(queue_options("").bytes), NULL, succeed);
    }
    for (int64_t round = 0, done = 0; round < 5; round++) {
        add_text(store, "t", "");
        EVENTUALLY(counts_of(store, "t").done > done);
        EXPECT(ONELOCK_OK, onelock_jobs_pause(store, "t", true, &error));
        onelock_job_counts paused = counts_of(store, "t");
        assert_true(paused.paused);
        THROUGHOUT(100, counts_of(store, "t").due >= paused.due);
        EVENTUALLY(counts_of(store, "t").running == 0);
        done = counts_of(store, "t").done;
        EXPECT(ONELOCK_OK, onelock_jobs_pause(store, "t", false, &error));
    }
    for (size_t i = 0; i < COUNT_OF(fixtures); i++) {
        EXPECT(ONELOCK_OK, fixture_stop(fixtures[i], ONELOCK_FOREVER));
    }
}

CASE(a_drain_waits_for_others_running_jobs_and_not_for_paused_or_delayed_ones, 0)
{
    onelock_store *store = open_queue("");
    add_text(store, "t", "");
    fixture *busy = fixture_open(store, NULL, wait_for_latch);
    EVENTUALLY(busy->running == 1);
    EXPECT(ONELOCK_OK, onelock_jobs_pause(store, "t", true, &error));
    add_text(store, "t", "");
    add(store, ONELOCK_NEW_JOB(.type = "t", .delay_ms = 3600000));
    fixture *draining = fixture_open(store, ONELOCK_DISPATCHER_OPTIONS(.drain = true), succeed);
    THROUGHOUT(200, draining->events[ONELOCK_DISPATCH_STOPPED] == 0);
    busy->latch_open = true;
    EXPECT(ONELOCK_OK, fixture_await(draining));
    assert_int_equal(draining->runs, 0);
    EXPECT(ONELOCK_OK, fixture_stop(busy, 0));
}

CASE(a_stop_hands_back_what_has_not_started_and_lets_the_rest_finish, 0)
{
    onelock_store *store = open_queue("ttl=1h");
    add_many(store, "t", 20);
    fixture *fixture = fixture_open(store, ONELOCK_DISPATCHER_OPTIONS(.queue_size = 5), wait_for_latch);
    EVENTUALLY(fixture->running == 5 && counts_of(store, "t").running == 10);
    onelock_dispatcher_stop(fixture->dispatcher, ONELOCK_FOREVER);
    EVENTUALLY(counts_of(store, "t").due == 15);
    fixture->latch_open = true;
    EXPECT(ONELOCK_OK, fixture_await(fixture));
    REQUIRE(counts_of(store, "t").done == 5 && counts_of(store, "t").due == 15);
}

CASE(a_job_that_outlasts_the_grace_is_told_and_loses_no_attempt, 0)
{
    onelock_store *store = open_queue("ttl=1h");
    int64_t id = add(store, ONELOCK_NEW_JOB(.type = "t", .max_attempts = 1));
    fixture *fixture = fixture_open(store, NULL, wait_for_latch);
    EVENTUALLY(fixture->running == 1);
    EXPECT(ONELOCK_OK, fixture_stop(fixture, 50));
    onelock_job job = show(store, id).job;
    REQUIRE(job.state == ONELOCK_JOB_WAITING && job.attempt == 0);
}

CASE(closing_the_store_stops_its_dispatcher, 0)
{
    onelock_store *store = open_queue("");
    add_text(store, "t", "");
    fixture *fixture = fixture_open(store, NULL, wait_for_latch);
    EVENTUALLY(fixture->running == 1);
    close_store(store);
    fixture_await(fixture);
    assert_int_equal(fixture->running, 0);
}

static onelock_status fail_as_told(const onelock_job *job, void *data, onelock_error *error)
{
    ((fixture *)data)->runs++;
    snprintf(error->message, sizeof error->message, "it's attempt %d \xff", job->attempt);
    return strcmp(job->payload, "for good") == 0 ? ONELOCK_INVALID : ONELOCK_UNAVAILABLE;
}

CASE(failures_are_retried_with_backoff_and_then_stay_with_their_last_error, 0)
{
    onelock_store *store = open_queue("");
    int64_t id = add_text(store, "t", "");
    fixture *fixture = fixture_open(store, ONELOCK_DISPATCHER_OPTIONS(.retry_ms = 40), fail_as_told);
    EVENTUALLY(fixture->events[ONELOCK_DISPATCH_FAILED] == 1);
    job_copy failed = show(store, id);
    REQUIRE(failed.job.state == ONELOCK_JOB_FAILED && failed.job.attempt == 5 && fixture->runs == 5);
    assert_string_equal(failed.error.bytes, "it's attempt 5 \xff");
    for (int attempt = 1; attempt < 5; attempt++) {
        assert_in_range(fixture->retry_ms[attempt], 15 << attempt, 20 << attempt);
    }
    REQUIRE(failed.job.due_ms - failed.job.added_ms >= 30 + 60 + 120 + 240);

    EXPECT(ONELOCK_OK, onelock_jobs_retry(store, id, &error));
    EVENTUALLY(fixture->events[ONELOCK_DISPATCH_FAILED] == 2);
    assert_int_equal(fixture->runs, 10);
    id = add_text(store, "t", "for good");
    EVENTUALLY(show(store, id).job.state == ONELOCK_JOB_FAILED);
    assert_int_equal(fixture->runs, 11);
    EXPECT(ONELOCK_OK, fixture_stop(fixture, 0));
}

CASE(a_job_past_its_time_limit_is_told_and_fails, 0)
{
    onelock_store *store = open_queue("");
    int64_t id = add(store, ONELOCK_NEW_JOB(.type = "t", .time_limit_ms = 50, .max_attempts = 1));
    EXPECT(ONELOCK_OK,
           fixture_await(fixture_open(store, ONELOCK_DISPATCHER_OPTIONS(.drain = true), wait_for_latch)));
    assert_int_equal(show(store, id).job.state, ONELOCK_JOB_FAILED);
    assert_contains(show(store, id).error.bytes, "time limit of 50 ms");
}

CASE(a_long_job_is_renewed_until_it_is_cancelled, 0)
{
    onelock_store *store = open_queue(SHORT_TTL);
    int64_t id = add_text(store, "t", "");
    fixture *first = fixture_open(store, NULL, wait_for_latch);
    EVENTUALLY(first->running == 1);
    fixture *second = fixture_open(store, NULL, succeed);
    THROUGHOUT(2 * SHORT_TTL_MS, first->running == 1 && second->runs == 0);
    EXPECT(ONELOCK_OK, onelock_jobs_cancel(store, id, &error));
    EVENTUALLY(first->events[ONELOCK_DISPATCH_REJECTED] == 1);
    assert_int_equal(show(store, id).job.state, ONELOCK_JOB_CANCELLED);
    EXPECT(ONELOCK_OK, fixture_stop(first, 0));
    EXPECT(ONELOCK_OK, fixture_stop(second, 0));
}

CASE(of_jobs_that_end_together_only_the_cancelled_one_is_rejected, 0)
{
    onelock_store *store = open_queue("ttl=1h");
    int64_t id = add_text(store, "t", "");
    add_many(store, "t", 4);
    fixture *fixture = fixture_open(store, NULL, wait_for_latch);
    EVENTUALLY(fixture->running == 5);
    EXPECT(ONELOCK_OK, onelock_jobs_cancel(store, id, &error));
    fixture->latch_open = true;
    EXPECT(ONELOCK_OK, fixture_stop(fixture, ONELOCK_FOREVER));
    REQUIRE(fixture->events[ONELOCK_DISPATCH_REJECTED] == 1 && fixture->events[ONELOCK_DISPATCH_DONE] == 4);
    REQUIRE(counts_of(store, "t").cancelled == 1 && counts_of(store, "t").done == 4);
}

CASE(finished_jobs_are_pruned_and_failed_ones_kept_longer, 0)
{
    onelock_store *store = open_queue("");
    add_many(store, "t", 30);
    add_text(store, "bad", "for good");
    fixture *fixture = fixture_new(store, ONELOCK_DISPATCHER_OPTIONS(.keep_ms = 1));
    fixture_handle(fixture, "t", succeed);
    fixture_handle(fixture, "bad", fail_as_told);
    fixture_start(fixture);
    EVENTUALLY(fixture->events[ONELOCK_DISPATCH_DONE] == 30 && counts_of(store, "t").done == 0);
    EVENTUALLY(counts_of(store, "bad").failed == 1);
    THROUGHOUT(150, counts_of(store, "bad").failed == 1);
    EXPECT(ONELOCK_OK, fixture_stop(fixture, 0));
}
