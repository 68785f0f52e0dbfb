/* A dispatcher's loop. */
#include "base/error.h"
#include "jobs/dispatcher.h"

#include <poll.h>
#include <sys/eventfd.h>

#define BACKOFF_FIRST (50 * MILLISECOND)
#define DRAIN_LOOK_EVERY (50 * MILLISECOND)
#define CLOSE_LOOK_EVERY (200 * MILLISECOND)

typedef enum request_type {
    ROUND,
    TIDYING,
    REQUEST_TYPES
} request_type;

typedef struct loop {
    onelock_dispatcher *dispatcher;
    bool has_answered; /* the store has, once */
    nanos backoff;
    nanos retry_at;
    nanos drain_look_at;
    nanos give_up_at; /* on recording what is left after the stop */
    bool drained;
    onelock_error failure;
    nanos refused_since[REQUEST_TYPES]; /* 0 unless that request is failing with a permanent error */
    onelock_error fatal;                /* the permanent error that is stopping the dispatcher */
} loop;

void dispatcher_tell(const onelock_dispatcher *dispatcher, onelock_dispatch_event event)
{
    if (dispatcher->options.on_event) {
        event.dispatcher = dispatcher->name;
        event.message = event.message ? event.message : "";
        dispatcher->options.on_event(&event, dispatcher->options.on_event_data);
    }
}

static void wake_dispatcher(void *dispatcher)
{
    eventfd_write(((onelock_dispatcher *)dispatcher)->bell, 1);
}

static void wake_type(driver_callbacks *callbacks, const char *name, size_t length, nanos delay)
{
    (void)length;
    (void)delay;
    onelock_dispatcher *dispatcher = CONTAINER_OF(callbacks, onelock_dispatcher, callbacks);
    for (job_type *type = dispatcher->types; type < dispatcher->types + dispatcher->type_count; type++) {
        if ((!name || strcmp(name, type->name.text) == 0) && !atomic_exchange(&type->woken, true)) {
            wake_dispatcher(dispatcher);
        }
    }
}

/* A permanent error is retried for one timeout, since a password or a right may be in the middle of a change.
 * Then the dispatcher stops, and its run returns that error. */
static void note_refusal(loop *loop, request_type type)
{
    nanos now = clock_now();
    nanos *since = &loop->refused_since[type];
    *since = *since ? *since : now;
    bool final = !loop->has_answered || now - *since >= loop->dispatcher->intervals.timeout;
    if (final && loop->fatal.status == ONELOCK_OK) {
        loop->fatal = loop->failure;
        onelock_dispatcher_stop(loop->dispatcher, ONELOCK_FOREVER);
    }
}

static void note_answer(loop *loop, request_type type, onelock_status status)
{
    onelock_dispatcher *dispatcher = loop->dispatcher;
    if (status == ONELOCK_OK) {
        loop->has_answered = true;
        loop->backoff = 0;
        loop->refused_since[type] = 0;
        return;
    }
    nanos longest = from_ms(dispatcher->options.max_backoff_ms);
    /* Claims that are in hand must be renewed or recorded as soon as the store is back. */
    longest = dispatcher->attempt_count > 0
                  ? earlier(longest, later(dispatcher->intervals.lease / 16, BACKOFF_FIRST))
                  : longest;
    loop->backoff = earlier(later(2 * loop->backoff, BACKOFF_FIRST), longest);
    nanos now = clock_now();
    nanos pause = loop->backoff - (nanos)(scatter((uint64_t)now) % (uint64_t)(loop->backoff / 4));
    loop->retry_at = now + pause;
    if (status != ONELOCK_UNAVAILABLE && status != ONELOCK_EXHAUSTED) {
        note_refusal(loop, type);
        return;
    }
    dispatcher_tell(dispatcher,
                    (onelock_dispatch_event){ONELOCK_DISPATCH_STORE_ERROR, .message = loop->failure.message,
                                             .retry_ms = pause / MILLISECOND});
}

/* Returns how many handlers still run. */
static size_t review_attempts(onelock_dispatcher *dispatcher)
{
    size_t running = 0;
    attempt *attempt;
    TAILQ_FOREACH (attempt, &dispatcher->attempts, link) {
        attempt_review(attempt);
        running += attempt->phase == PHASE_RUNNING;
    }
    return running;
}

static bool is_over(loop *loop, size_t running, nanos now)
{
    onelock_dispatcher *dispatcher = loop->dispatcher;
    if (!dispatcher->stopping || running > 0) {
        return loop->drained && dispatcher->attempt_count == 0;
    }
    if (loop->give_up_at == NEVER) {
        nanos longest = loop->fatal.status == ONELOCK_OK ? dispatcher->intervals.lease : 0;
        loop->give_up_at = earlier(dispatcher->grace_ends, now + longest);
        loop->retry_at = 0;
        loop->backoff = 0;
    }
    /* A lost claim may have claimed nothing, so it is looked for once. */
    bool nothing_held = dispatcher->attempt_count == 0 && (!dispatcher->lost_claim || loop->backoff > 0);
    return nothing_held || (loop->backoff > 0 && now >= loop->give_up_at);
}

static onelock_status look_for_the_end(loop *loop, nanos now)
{
    onelock_dispatcher *dispatcher = loop->dispatcher;
    bool pending = true;
    onelock_status status = run_tidy(dispatcher, &pending, &loop->failure);
    loop->drained = !pending;
    loop->drain_look_at = now + DRAIN_LOOK_EVERY;
    wake_type(&dispatcher->callbacks, NULL, 0, 0);
    return status;
}

static void rest_until(const onelock_dispatcher *dispatcher, nanos deadline)
{
    eventfd_t rings;
    poll(&(struct pollfd){dispatcher->bell, POLLIN, 0}, 1,
         poll_ms_until(earlier(deadline, clock_now() + CLOSE_LOOK_EVERY)));
    eventfd_read(dispatcher->bell, &rings);
}

/* Makes one request, or rests. */
static void take_step(loop *loop, nanos now)
{
    onelock_dispatcher *dispatcher = loop->dispatcher;
    bool may_be_drained = dispatcher->options.drain && dispatcher->attempt_count == 0;
    nanos tidy_at = dispatcher->stopping ? NEVER : dispatcher->tidy_at;
    if (now < loop->retry_at) {
        rest_until(dispatcher, earlier(loop->retry_at, loop->give_up_at));
    } else if (now >= tidy_at) {
        /* A tidying that keeps failing must not hold up the renewals. */
        dispatcher->tidy_at = now + from_ms(dispatcher->options.rest_ms) + dispatcher->intervals.timeout;
        note_answer(loop, TIDYING, run_tidy(dispatcher, NULL, &loop->failure));
    } else if (choose_work(dispatcher, now)) {
        note_answer(loop, ROUND, run_round(dispatcher, &loop->failure));
    } else if (may_be_drained && now >= loop->drain_look_at) {
        note_answer(loop, TIDYING, look_for_the_end(loop, now));
    } else {
        rest_until(dispatcher, earlier(earlier(next_work(dispatcher, now), tidy_at),
                                       may_be_drained ? loop->drain_look_at : NEVER));
    }
}

static onelock_status dispatch(onelock_dispatcher *dispatcher, onelock_error *error)
{
    loop loop = {dispatcher, .give_up_at = NEVER};
    dispatcher_tell(dispatcher, (onelock_dispatch_event){.kind = ONELOCK_DISPATCH_STARTED});
    for (;;) {
        if (dispatcher->store->close_deadline != NEVER) {
            onelock_dispatcher_stop(dispatcher, 0);
        }
        size_t running = review_attempts(dispatcher);
        nanos now = clock_now();
        if (is_over(&loop, running, now)) {
            break;
        }
        take_step(&loop, now);
    }
    size_t unrecorded = dispatcher->attempt_count;
    attempts_free(&dispatcher->attempts);
    dispatcher_tell(dispatcher, (onelock_dispatch_event){.kind = ONELOCK_DISPATCH_STOPPED});
    if (unrecorded > 0 && loop.fatal.status == ONELOCK_OK) {
        return error_set(error, ONELOCK_UNAVAILABLE, "%zu claimed job%s will return when the lease ends: %s",
                         unrecorded, unrecorded == 1 ? "" : "s", loop.failure.message);
    }
    return error_copy(error, &loop.fatal);
}

onelock_status onelock_dispatcher_run(onelock_dispatcher *dispatcher, onelock_error *error)
{
    if (!dispatcher || dispatcher->type_count == 0 || dispatcher->has_run) {
        return error_set(error, ONELOCK_INVALID, "a dispatcher runs once, and needs a handler first");
    }
    onelock_status status = queue_enter(&dispatcher->queue, dispatcher->store, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    dispatcher->has_run = true;
    const onelock_dispatcher_options *options = &dispatcher->options;
    const job_table *table = &dispatcher->queue.table;
    thread_pool_config workers = {"onelock-worker", .runs_user_code = true,
                                  .idle_timeout = from_ms(options->idle_ms),
                                  .queues = {{options->most_workers, NULL}}, .on_task_done = wake_dispatcher};
    thread_pool_init(&dispatcher->workers, &workers, dispatcher);
    int failure = thread_pool_reserve(&dispatcher->workers, options->least_workers);
    dispatcher->callbacks.wake = wake_type;
    void *listener =
        table->driver->listen ? table->driver->listen(table->queue, &dispatcher->callbacks) : NULL;
    status = failure ? error_system(error, failure, "cannot start the workers") : dispatch(dispatcher, error);
    if (listener) {
        table->driver->stop_listening(listener);
    }
    thread_pool_stop(&dispatcher->workers);
    return queue_leave(&dispatcher->queue, status, error);
}

void onelock_dispatcher_stop(onelock_dispatcher *dispatcher, int64_t grace_ms)
{
    if (!dispatcher) {
        return;
    }
    int saved = errno;
    nanos ends = grace_ms < 0 ? NEVER : after(clock_now(), from_ms(grace_ms));
    nanos known = dispatcher->grace_ends;
    while (ends < known && !atomic_compare_exchange_weak(&dispatcher->grace_ends, &known, ends)) {
    }
    if (!atomic_exchange(&dispatcher->stopping, true)) {
        eventfd_write(dispatcher->bell, 1);
    }
    errno = saved;
}
