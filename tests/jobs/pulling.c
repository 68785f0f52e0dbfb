/* Jobs that a binding pulls, and finishes by a handle. The case's thread plays the binding. */
#include "jobs/fixture.h"

#include <onelock/binding.h>
#include <onelock/binding_jobs.h>
#include <sys/wait.h>

static struct {
    onelock_queue *queue;
    onelock_completion *completion;
    onelock_dispatcher *dispatcher;
    bool is_woken;
} binding;

static void start(onelock_store *store, const onelock_dispatcher_options *options, bool with_events)
{
    onelock_dispatcher_options own = options ? *options : *ONELOCK_DISPATCHER_OPTIONS(.name = NULL);
    own.rest_ms = 50;
    binding.is_woken = false;
    EXPECT(ONELOCK_OK, onelock_queue_new(&binding.queue, &error));
    EXPECT(ONELOCK_OK, onelock_completion_new(binding.queue, 1, &binding.completion, &error));
    EXPECT(ONELOCK_OK, onelock_dispatcher_new(store, &own, &binding.dispatcher, &error));
    EXPECT(ONELOCK_OK, onelock_dispatcher_pull(binding.dispatcher, "t", &error));
    EXPECT(ONELOCK_OK, onelock_dispatcher_start(binding.dispatcher, with_events, onelock_post_wake,
                                                binding.completion, &error));
}

static void await_wakeup(void)
{
    REQUIRE(onelock_queue_take(binding.queue, TEST_TIMEOUT_MS, &(uint64_t){0}, &(const onelock_event *){0}));
    binding.is_woken = true;
}

/* It takes only after a wakeup, so that a missing one fails the case. */
static const onelock_notice *next_notice(void)
{
    for (int64_t end = now_ms() + TEST_TIMEOUT_MS; now_ms() < end; await_wakeup()) {
        const onelock_notice *notice = binding.is_woken ? onelock_dispatcher_take(binding.dispatcher) : NULL;
        if (notice) {
            return notice;
        }
    }
    STOP("there were only wakeups, and no notice");
}

static const onelock_notice *expect_notice(onelock_notice_kind kind)
{
    const onelock_notice *notice = next_notice();
    assert_int_equal(notice->kind, kind);
    return notice;
}

static uint64_t take_job(void)
{
    return expect_notice(ONELOCK_NOTICE_RUN)->handle;
}

static void finish(uint64_t handle, onelock_status result, const char *message)
{
    EXPECT(ONELOCK_OK, onelock_dispatcher_finish(binding.dispatcher, handle, result, message, &error));
}

static void expect_stop(uint64_t handle, onelock_status reason)
{
    const onelock_notice *notice = expect_notice(ONELOCK_NOTICE_STOP);
    assert_int_equal(notice->handle, handle);
    assert_int_equal(notice->reason.status, reason);
    EXPECT(reason, onelock_dispatcher_check(binding.dispatcher, handle, NULL, &error));
}

static onelock_status await_end(void)
{
    onelock_status status = expect_notice(ONELOCK_NOTICE_ENDED)->reason.status;
    REQUIRE(!onelock_dispatcher_take(binding.dispatcher));
    onelock_dispatcher_free(binding.dispatcher);
    onelock_completion_free(binding.completion);
    onelock_queue_free(binding.queue);
    return status;
}

static void stop(void)
{
    onelock_dispatcher_stop(binding.dispatcher, ONELOCK_FOREVER);
    assert_int_equal(await_end(), ONELOCK_OK);
}

CASE(a_pulled_job_is_retried_and_ended_by_the_result_of_its_handle, 0)
{
    onelock_store *store = open_queue("ttl=1h");
    int64_t id = add_text(store, "t", "text");
    start(store, ONELOCK_DISPATCHER_OPTIONS(.retry_ms = 1), false);
    const onelock_notice *notice = expect_notice(ONELOCK_NOTICE_RUN);
    uint64_t first = notice->handle;
    REQUIRE(notice->job->id == id && notice->job->attempt == 1);
    assert_string_equal(notice->job->payload, "text");
    int64_t remaining_ms;
    EXPECT(ONELOCK_OK, onelock_dispatcher_check(binding.dispatcher, first, &remaining_ms, &error));
    assert_in_range(remaining_ms, 3000000, 3600000);
    finish(first, ONELOCK_UNAVAILABLE, "later");

    notice = expect_notice(ONELOCK_NOTICE_RUN);
    REQUIRE(notice->job->attempt == 2 && notice->handle != first);
    assert_string_equal(notice->job->error, "later");
    EXPECT(ONELOCK_INVALID, onelock_dispatcher_finish(binding.dispatcher, first, ONELOCK_OK, NULL, &error));
    EXPECT(ONELOCK_INVALID, onelock_dispatcher_check(binding.dispatcher, first, &remaining_ms, &error));
    assert_int_equal(remaining_ms, 0);
    finish(notice->handle, ONELOCK_INVALID, "never");
    stop();
    job_copy ended = show(store, id);
    assert_int_equal(ended.job.state, ONELOCK_JOB_FAILED);
    assert_string_equal(ended.error.bytes, "never");
}

static bool finish_one(size_t index, void *handles)
{
    return onelock_dispatcher_finish(binding.dispatcher, ((uint64_t *)handles)[index], ONELOCK_OK, NULL,
                                     NULL) == ONELOCK_OK;
}

CASE(no_more_jobs_are_pulled_than_there_are_workers_and_any_thread_finishes_them, 0)
{
    onelock_store *store = open_queue("");
    uint64_t handles[4];
    add_many(store, "t", 25 * COUNT_OF(handles));
    start(store, ONELOCK_DISPATCHER_OPTIONS(.most_workers = 4, .queue_size = 3, .drain = true), false);
    assert_int_equal(onelock_dispatcher_get_options(binding.dispatcher)->least_workers, 4);
    for (int batch = 0; batch < 25; batch++) {
        for (size_t i = 0; i < COUNT_OF(handles); i++) {
            handles[i] = take_job();
        }
        THROUGHOUT(batch == 0 ? 200 : 1, !onelock_dispatcher_take(binding.dispatcher));
        on_threads(COUNT_OF(handles), finish_one, handles);
    }
    assert_int_equal(await_end(), ONELOCK_OK);
    assert_int_equal(counts_of(store, "t").done, 100);
}

CASE(pulled_jobs_with_one_key_come_one_at_a_time, 0)
{
    onelock_store *store = open_queue("");
    int64_t ids[3];
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        ids[i] = add(store, ONELOCK_NEW_JOB(.type = "t", .key = "k"));
    }
    start(store, ONELOCK_DISPATCHER_OPTIONS(.drain = true), false);
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        onelock_notice notice = *expect_notice(ONELOCK_NOTICE_RUN);
        assert_int_equal(notice.job->id, ids[i]);
        assert_string_equal(notice.job->key, "k");
        THROUGHOUT(100, !onelock_dispatcher_take(binding.dispatcher));
        finish(notice.handle, ONELOCK_OK, NULL);
    }
    assert_int_equal(await_end(), ONELOCK_OK);
}

CASE(a_pulled_job_is_renewed_until_it_is_cancelled_and_is_then_told_once, 0)
{
    onelock_store *store = open_queue(SHORT_TTL);
    int64_t id = add_text(store, "t", "");
    start(store, NULL, false);
    uint64_t handle = take_job();
    THROUGHOUT(SHORT_TTL_MS + 200, !onelock_dispatcher_take(binding.dispatcher));
    EXPECT(ONELOCK_OK, onelock_jobs_cancel(store, id, &error));
    expect_stop(handle, ONELOCK_LOST);
    onelock_dispatcher_stop(binding.dispatcher, 0);
    THROUGHOUT(100, !onelock_dispatcher_take(binding.dispatcher));
    finish(handle, ONELOCK_OK, NULL);
    assert_int_equal(await_end(), ONELOCK_OK);
    assert_int_equal(show(store, id).job.state, ONELOCK_JOB_CANCELLED);
}

CASE(a_pulled_job_is_told_of_its_time_limit, 0)
{
    onelock_store *store = open_queue("ttl=1h");
    int64_t id = add(store, ONELOCK_NEW_JOB(.type = "t", .max_attempts = 1, .time_limit_ms = 500));
    start(store, NULL, false);
    uint64_t handle = take_job();
    expect_stop(handle, ONELOCK_BUSY);
    finish(handle, ONELOCK_CANCELLED, "interrupted");
    stop();
    assert_contains(show(store, id).error.bytes, "time limit of 500 ms");
}

CASE(a_pulled_job_is_told_when_the_grace_period_is_over_and_loses_no_attempt, 0)
{
    onelock_store *store = open_queue("ttl=1h");
    int64_t id = add_text(store, "t", "");
    start(store, NULL, false);
    uint64_t handle = take_job();
    onelock_dispatcher_stop(binding.dispatcher, 3600000);
    THROUGHOUT(100, !onelock_dispatcher_take(binding.dispatcher));
    onelock_dispatcher_stop(binding.dispatcher, 20);
    expect_stop(handle, ONELOCK_CANCELLED);
    finish(handle, ONELOCK_CANCELLED, NULL);
    assert_int_equal(await_end(), ONELOCK_OK);
    onelock_job job = show(store, id).job;
    REQUIRE(job.state == ONELOCK_JOB_WAITING && job.attempt == 0);
}

CASE(a_job_that_is_not_taken_within_the_grace_period_is_handed_back, 0)
{
    onelock_store *store = open_queue("ttl=1h");
    int64_t id = add_text(store, "t", "");
    start(store, NULL, false);
    await_wakeup();
    onelock_dispatcher_stop(binding.dispatcher, 0);
    EVENTUALLY(show(store, id).job.state == ONELOCK_JOB_WAITING);
    assert_int_equal(await_end(), ONELOCK_OK);
    assert_int_equal(show(store, id).job.attempt, 0);
}

CASE(a_pulled_job_is_told_of_its_loss_while_a_request_is_unanswered, NETWORKED)
{
    onelock_store *store = open_queue("");
    relay *relay;
    add_text(store, "t", "");
    start(open_relayed(queue_options(SHORT_TTL "&timeout=1h").bytes, &relay), NULL, false);
    uint64_t handle = take_job();
    relay_set(relay, RELAY_STALL);
    expect_stop(handle, ONELOCK_LOST);
    finish(handle, ONELOCK_LOST, NULL);
    onelock_dispatcher_stop(binding.dispatcher, ONELOCK_FOREVER);
    relay_set(relay, RELAY_FORWARD);
    assert_int_equal(await_end(), ONELOCK_OK);
}

static const onelock_dispatch_event *expect_event(onelock_dispatch_kind kind)
{
    const onelock_dispatch_event *event = expect_notice(ONELOCK_NOTICE_EVENT)->event;
    assert_int_equal(event->kind, kind);
    return event;
}

CASE(events_come_as_notices_in_order, 0)
{
    onelock_store *store = open_queue("");
    int64_t id = add(store, ONELOCK_NEW_JOB(.type = "t", .key = "k"));
    start(store, ONELOCK_DISPATCHER_OPTIONS(.name = "clerk"), true);
    assert_string_equal(expect_event(ONELOCK_DISPATCH_STARTED)->dispatcher, "clerk");
    finish(take_job(), ONELOCK_INVALID, "no such user");
    const onelock_dispatch_event *event = expect_event(ONELOCK_DISPATCH_FAILED);
    REQUIRE(event->job->id == id && !event->job->payload);
    assert_string_equal(event->message, "no such user");
    assert_string_equal(event->job->type, "t");
    assert_string_equal(event->job->key, "k");
    onelock_dispatcher_stop(binding.dispatcher, 0);
    expect_event(ONELOCK_DISPATCH_STOPPED);
    assert_int_equal(await_end(), ONELOCK_OK);
}

CASE(a_thread_that_runs_a_pulled_job_may_close_the_store_and_the_job_is_recorded, 0)
{
    onelock_store *store = open_queue("");
    int64_t id = add_text(store, "t", "");
    onelock_store *own;
    EXPECT(ONELOCK_OK, onelock_open(store_url(queue_options("timeout=1h").bytes).bytes, NULL, &own, &error));
    start(own, NULL, false);
    uint64_t handle = take_job();
    onelock_dispatcher_shutdown_store(binding.dispatcher);
    onelock_close(own);
    expect_stop(handle, ONELOCK_CANCELLED);
    finish(handle, ONELOCK_OK, NULL);
    assert_int_equal(await_end(), ONELOCK_OK);
    assert_int_equal(show(store, id).job.state, ONELOCK_JOB_DONE);
}

CASE(a_forked_child_cannot_finish_its_parents_job, 0)
{
    onelock_store *store = open_queue("");
    add_text(store, "t", "");
    start(store, NULL, false);
    uint64_t handle = take_job();
    pid_t child = fork();
    if (child == 0) {
        bool is_refused = !finish_one(0, &handle) && !onelock_dispatcher_take(binding.dispatcher);
        onelock_dispatcher_free(binding.dispatcher);
        _exit(!is_refused);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    finish(handle, ONELOCK_OK, NULL);
    stop();
    assert_int_equal(counts_of(store, "t").done, 1);
}

CASE(pulled_types_and_handlers_do_not_mix, 0)
{
    onelock_store *store = open_queue("");
    onelock_dispatcher *handled;
    EXPECT(ONELOCK_OK, onelock_dispatcher_new(store, NULL, &handled, &error));
    EXPECT(ONELOCK_OK, onelock_dispatcher_handle(handled, "t", succeed, NULL, &error));
    EXPECT(ONELOCK_INVALID, onelock_dispatcher_pull(handled, "u", &error));
    EXPECT(ONELOCK_INVALID, onelock_dispatcher_start(handled, false, onelock_post_wake, NULL, &error));
    EXPECT(ONELOCK_INVALID, onelock_dispatcher_finish(handled, 1, ONELOCK_OK, NULL, &error));
    REQUIRE(!onelock_dispatcher_take(handled));
    onelock_dispatcher_free(handled);

    onelock_dispatcher *pulled;
    EXPECT(ONELOCK_OK, onelock_dispatcher_new(store, NULL, &pulled, &error));
    EXPECT(ONELOCK_OK, onelock_dispatcher_pull(pulled, "t", &error));
    EXPECT(ONELOCK_INVALID, onelock_dispatcher_pull(pulled, "t", &error));
    EXPECT(ONELOCK_INVALID, onelock_dispatcher_handle(pulled, "u", succeed, NULL, &error));
    EXPECT(ONELOCK_INVALID, onelock_dispatcher_run(pulled, &error));
    EXPECT(ONELOCK_INVALID, onelock_dispatcher_start(pulled, false, NULL, NULL, &error));
    onelock_dispatcher_free(pulled);
}
