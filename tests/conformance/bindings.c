/* What <onelock/binding.h> adds: shutting down, and completion queues. */
#include "harness/runner.h"

#include <onelock/binding.h>
#include <onelock/jobs.h>
#include <onelock/leader.h>
#include <onelock/schedule.h>
#include <onelock/ticket.h>
#include <poll.h>

static bool no_work(const onelock_lock *lock, onelock_result *result, void *data)
{
    (void)lock, (void)result, (void)data;
    fail();
    return false;
}

static void no_history(const onelock_history *history, void *data)
{
    (void)history, (void)data;
    fail();
}

static void no_leader(const onelock_info *leader, void *data)
{
    (void)leader, (void)data;
    fail();
}

static onelock_queue *new_queue(void)
{
    onelock_queue *queue;
    EXPECT(ONELOCK_OK, onelock_queue_new(&queue, &error));
    return queue;
}

static onelock_completion *new_completion(onelock_queue *queue, uint64_t tag)
{
    onelock_completion *completion;
    EXPECT(ONELOCK_OK, onelock_completion_new(queue, tag, &completion, &error));
    return completion;
}

static bool is_readable(const onelock_queue *queue, int wait_ms)
{
    return poll(&(struct pollfd){onelock_queue_fd(queue), POLLIN, 0}, 1, wait_ms) == 1;
}

/* As an event loop would take it. */
static uint64_t next_tag(onelock_queue *queue)
{
    uint64_t tag;
    const onelock_event *event;
    while (!onelock_queue_take(queue, 0, &tag, &event)) {
        assert_true(is_readable(queue, 30000));
    }
    return tag;
}

CASE(after_a_shutdown_every_call_is_cancelled_until_the_close, 0)
{
    onelock_store *store = open_store("");
    onelock_lock *held = hold(store, "key");
    onelock_shutdown(store);
    onelock_shutdown(store);
    assert_false(onelock_held(held));
    char *ticket;
    EXPECT(ONELOCK_LOST, onelock_detach(held, 1000, &ticket, &error));
    for (int i = 0; i < 100; i++) {
        assert_int_equal(probe(store, TEXT("key%d", i)), ONELOCK_CANCELLED);
    }
    onelock_report *report;
    onelock_checkup *checkup;
    EXPECT(ONELOCK_CANCELLED, onelock_once(store, "key", NULL, no_work, NULL, NULL, &error));
    EXPECT(ONELOCK_CANCELLED, onelock_forget(store, "key", NULL, &error));
    EXPECT(ONELOCK_CANCELLED, onelock_inspect(store, "key", &report, &error));
    EXPECT(ONELOCK_CANCELLED, onelock_break(store, "key", 0, NULL, &error));
    EXPECT(ONELOCK_CANCELLED, onelock_examine(store, &checkup, &error));
    EXPECT(ONELOCK_CANCELLED, onelock_histories(store, NULL, no_history, NULL, &error));
    EXPECT(ONELOCK_CANCELLED, onelock_watch_leader(store, "key", 0, NULL, no_leader, NULL, &error));
    assert_int_not_equal(onelock_jobs_add(store, ONELOCK_NEW_JOB(.type = "mail"), 1, NULL, NULL), ONELOCK_OK);

    onelock_queue *queue = new_queue();
    onelock_completion *done = new_completion(queue, 7);
    EXPECT(ONELOCK_OK, onelock_acquire_async(store, (const char *[]){"a", "b"}, 2, NULL, onelock_post_done,
                                             done, &error));
    assert_int_equal(next_tag(queue), 7);
    EXPECT(ONELOCK_CANCELLED, onelock_completion_result(done, NULL, &error));
    onelock_completion_free(done);
    onelock_queue_free(queue);
}

CASE(a_queue_delivers_a_grant_and_its_loss, 0)
{
    onelock_store *store = open_store("");
    onelock_queue *queue = new_queue();
    onelock_completion *done = new_completion(queue, 1);
    onelock_completion *lost = new_completion(queue, 2);
    assert_false(is_readable(queue, 0));
    const onelock_options *options =
        ONELOCK_OPTIONS(.max_hold_ms = 50, .on_lost = onelock_post_lost, .on_lost_data = lost);
    EXPECT(ONELOCK_OK, onelock_acquire_async(store, (const char *[]){"key"}, 1, options, onelock_post_done,
                                             done, &error));
    assert_int_equal(next_tag(queue), 1);
    onelock_lock *lock;
    EXPECT(ONELOCK_OK, onelock_completion_result(done, &lock, &error));
    assert_int_equal(next_tag(queue), 2);
    EXPECT(ONELOCK_LOST, onelock_completion_result(lost, NULL, &error));
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));

    onelock_post_wake(lost);
    onelock_completion_free(lost);
    uint64_t tag;
    const onelock_event *event;
    assert_false(onelock_queue_take(queue, 1, &tag, &event));
    assert_false(is_readable(queue, 0));
    onelock_queue_free(queue);
    onelock_completion_free(done);
}

CASE(a_queue_keeps_copies_of_events_up_to_its_limit, 0)
{
    onelock_queue *queue = new_queue();
    onelock_store *store =
        open_url(store_url("").bytes, ONELOCK_CONFIG(.on_event = onelock_post_event, .on_event_data = queue));
    release(hold(store, TEXT("key%d", 1)));
    close_store(store);
    for (int i = 0; i < ONELOCK_QUEUE_EVENTS_MAX; i++) {
        onelock_post_event(&(onelock_event){ONELOCK_EVENT_RECOVERED, .message = ""}, queue);
    }
    uint64_t tag;
    const onelock_event *event;
    assert_true(onelock_queue_take(queue, 0, &tag, &event));
    assert_int_equal(event->kind, ONELOCK_EVENT_GRANTED);
    assert_string_equal(event->keys[0], "key1");
    size_t count = 1;
    while (onelock_queue_take(queue, 0, &tag, &event)) {
        count++;
    }
    assert_int_equal(count, ONELOCK_QUEUE_EVENTS_MAX);
    onelock_queue_free(queue);
}

CASE(a_run_once_call_steps_through_a_queue, 0)
{
    onelock_store *store = open_store("");
    onelock_queue *queue = new_queue();
    onelock_completion *stepped = new_completion(queue, 1);
    onelock_completion *wake = new_completion(queue, 2);
    onelock_once_call *call;
    EXPECT(ONELOCK_OK, onelock_once_begin(store, "order", NULL, onelock_post_wake, wake, &call, &error));
    onelock_step *step;
    do {
        EXPECT(ONELOCK_OK, onelock_once_step_async(call, &step, stepped, &error));
        while (next_tag(queue) != 1) {
        }
        if (step->kind == ONELOCK_STEP_WORK) {
            onelock_result_discard(step->result);
            step->outcome = ONELOCK_DONE;
        }
    } while (step->kind != ONELOCK_STEP_END);
    EXPECT(ONELOCK_OK, onelock_once_end(call, NULL, &error));
    onelock_result *result;
    EXPECT(ONELOCK_OK, onelock_once(store, "order", NULL, no_work, NULL, &result, &error));
    assert_false(onelock_result_kept(result));
    onelock_result_free(result);
    EXPECT(ONELOCK_OK, onelock_forget(store, "order", NULL, &error));
    onelock_completion_free(stepped);
    onelock_completion_free(wake);
    onelock_queue_free(queue);
}
