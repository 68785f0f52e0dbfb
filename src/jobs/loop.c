/* A dispatcher's loop. */
#include "base/error.h"
#include "jobs/dispatcher.h"

#include <poll.h>
#include <sys/eventfd.h>

#define BACKOFF_FIRST (50 * MILLISECOND)
#define DRAIN_CHECK_INTERVAL (50 * MILLISECOND)
#define CLOSE_CHECK_INTERVAL (200 * MILLISECOND)

typedef enum request_type {
    ROUND,
    MAINTENANCE,
    REQUEST_TYPES
} request_type;

typedef struct loop {
    onelock_dispatcher *dispatcher;
    bool has_answered; /* at least one request has succeeded */
    nanos backoff;
    nanos retry_at;
    nanos drain_check_at;
    nanos give_up_at; /* after the stop, when to give up recording the remaining outcomes */
    bool drained;
    onelock_error failure;
    nanos failing_since[REQUEST_TYPES]; /* 0 unless that request is failing with a permanent error */
    onelock_error fatal;                /* the permanent error that is stopping the dispatcher */
} loop;

void dispatcher_emit(const onelock_dispatcher *dispatcher, onelock_dispatch_event event)
{
    event.dispatcher = dispatcher->name;
    event.message = event.message ? event.message : "";
    if (dispatcher->options.on_event) {
        dispatcher->options.on_event(&event, dispatcher->options.on_event_data);
    }
    if (dispatcher->pull) {
        pull_add_event(dispatcher->pull, &event);
    }
}

static void wake_dispatcher(void *dispatcher)
{
    eventfd_write(((onelock_dispatcher *)dispatcher)->wakeup_fd, 1);
}

static void wake_type(driver_callbacks *callbacks, const char *name, size_t length, nanos delay)
{
    (void)length;
    (void)delay;
    onelock_dispatcher *dispatcher = CONTAINER_OF(callbacks, onelock_dispatcher, callbacks);
    for (job_type *type = dispatcher->types; type < dispatcher->types + dispatcher->type_count; type++) {
        if ((!name || strcmp(name, type->name.text) == 0) && !atomic_exchange(&type->notified, true)) {
            wake_dispatcher(dispatcher);
        }
    }
}

/* A permanent error is retried for one timeout, since a password or a right may be in the middle of a change.
 * Then the dispatcher stops, and its run returns that error. */
static void handle_permanent_error(loop *loop, request_type type)
{
    nanos now = clock_now();
    nanos *since = &loop->failing_since[type];
    *since = *since ? *since : now;
    bool final = !loop->has_answered || now - *since >= loop->dispatcher->intervals.timeout;
    if (final && loop->fatal.status == ONELOCK_OK) {
        loop->fatal = loop->failure;
        onelock_dispatcher_stop(loop->dispatcher, ONELOCK_FOREVER);
    }
}

static void handle_status(loop *loop, request_type type, onelock_status status)
{
    onelock_dispatcher *dispatcher = loop->dispatcher;
    if (status == ONELOCK_OK) {
        loop->has_answered = true;
        loop->backoff = 0;
        loop->failing_since[type] = 0;
        return;
    }
    nanos longest = from_ms(dispatcher->options.max_backoff_ms);
    /* Claims that the dispatcher holds must be renewed or recorded as soon as the store is back. */
    longest = dispatcher->attempt_count > 0
                  ? earlier(longest, later(dispatcher->intervals.lease / 16, BACKOFF_FIRST))
                  : longest;
    loop->backoff = earlier(later(2 * loop->backoff, BACKOFF_FIRST), longest);
    nanos now = clock_now();
    nanos pause = loop->backoff - (nanos)(jitter_hash((uint64_t)now) % (uint64_t)(loop->backoff / 4));
    loop->retry_at = now + pause;
    if (!error_may_pass(status)) {
        handle_permanent_error(loop, type);
        return;
    }
    dispatcher_emit(dispatcher,
                    (onelock_dispatch_event){ONELOCK_DISPATCH_STORE_ERROR, .message = loop->failure.message,
                                             .retry_ms = pause / MILLISECOND});
}

/* Returns how many handlers still run. */
static size_t update_attempts(onelock_dispatcher *dispatcher)
{
    size_t running = 0;
    attempt *attempt;
    TAILQ_FOREACH (attempt, &dispatcher->attempts, link) {
        attempt_update(attempt);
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
    /* An unanswered claim may have claimed nothing, so after a stop only one round looks for its jobs. */
    bool nothing_held =
        dispatcher->attempt_count == 0 && (!dispatcher->unanswered_claim || loop->backoff > 0);
    return nothing_held || (loop->backoff > 0 && now >= loop->give_up_at);
}

static onelock_status check_drained(loop *loop, nanos now)
{
    onelock_dispatcher *dispatcher = loop->dispatcher;
    bool pending = true;
    onelock_status status = run_maintenance(dispatcher, &pending, &loop->failure);
    loop->drained = !pending;
    loop->drain_check_at = now + DRAIN_CHECK_INTERVAL;
    wake_type(&dispatcher->callbacks, NULL, 0, 0);
    return status;
}

static void sleep_until(const onelock_dispatcher *dispatcher, nanos deadline)
{
    eventfd_t wakeups;
    poll(&(struct pollfd){dispatcher->wakeup_fd, POLLIN, 0}, 1,
         poll_ms_until(earlier(deadline, clock_now() + CLOSE_CHECK_INTERVAL)));
    eventfd_read(dispatcher->wakeup_fd, &wakeups);
}

/* Makes one request, or sleeps. */
static void take_step(loop *loop, nanos now)
{
    onelock_dispatcher *dispatcher = loop->dispatcher;
    bool may_be_drained = dispatcher->options.drain && dispatcher->attempt_count == 0;
    nanos maintenance_at = dispatcher->stopping ? NEVER : dispatcher->maintenance_at;
    if (now < loop->retry_at) {
        sleep_until(dispatcher, earlier(loop->retry_at, loop->give_up_at));
    } else if (now >= maintenance_at) {
        /* Set first, so that maintenance that keeps failing does not delay the renewals. */
        dispatcher->maintenance_at =
            now + from_ms(dispatcher->options.rest_ms) + dispatcher->intervals.timeout;
        handle_status(loop, MAINTENANCE, run_maintenance(dispatcher, NULL, &loop->failure));
    } else if (choose_work(dispatcher, now)) {
        handle_status(loop, ROUND, run_round(dispatcher, &loop->failure));
    } else if (may_be_drained && now >= loop->drain_check_at) {
        handle_status(loop, MAINTENANCE, check_drained(loop, now));
    } else {
        sleep_until(dispatcher, earlier(earlier(next_work(dispatcher, now), maintenance_at),
                                        may_be_drained ? loop->drain_check_at : NEVER));
    }
}

static onelock_status dispatch(onelock_dispatcher *dispatcher, onelock_error *error)
{
    loop loop = {dispatcher, .give_up_at = NEVER};
    dispatcher_emit(dispatcher, (onelock_dispatch_event){.kind = ONELOCK_DISPATCH_STARTED});
    for (;;) {
        if (dispatcher->store->close_deadline != NEVER) {
            onelock_dispatcher_stop(dispatcher, 0);
        }
        size_t running = update_attempts(dispatcher);
        nanos now = clock_now();
        if (is_over(&loop, running, now)) {
            break;
        }
        take_step(&loop, now);
    }
    size_t unrecorded = dispatcher->attempt_count;
    attempts_free(&dispatcher->attempts);
    dispatcher_emit(dispatcher, (onelock_dispatch_event){.kind = ONELOCK_DISPATCH_STOPPED});
    if (unrecorded > 0 && loop.fatal.status == ONELOCK_OK) {
        return error_set(error, ONELOCK_UNAVAILABLE, "%zu claimed job%s will return when the lease ends: %s",
                         unrecorded, unrecorded == 1 ? "" : "s", loop.failure.message);
    }
    return error_copy(error, &loop.fatal);
}

onelock_status run_loop(onelock_dispatcher *dispatcher, onelock_error *error)
{
    const job_table *table = &dispatcher->queue.table;
    dispatcher->callbacks.wake = wake_type;
    void *listener =
        table->driver->listen ? table->driver->listen(table->queue, &dispatcher->callbacks) : NULL;
    onelock_status status = dispatch(dispatcher, error);
    if (listener) {
        table->driver->stop_listening(listener);
    }
    return status;
}

onelock_status onelock_dispatcher_run(onelock_dispatcher *dispatcher, onelock_error *error)
{
    if (!dispatcher || dispatcher->type_count == 0 || dispatcher->pull || dispatcher->has_run) {
        return error_set(error, ONELOCK_INVALID, "a dispatcher runs once, and needs a handler first");
    }
    onelock_status status = queue_enter(&dispatcher->queue, dispatcher->store, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    dispatcher->has_run = true;
    const onelock_dispatcher_options *options = &dispatcher->options;
    thread_pool_config workers = {"onelock-worker", .runs_user_code = true,
                                  .idle_timeout = from_ms(options->idle_ms),
                                  .queues = {{options->most_workers, NULL}}, .on_task_done = wake_dispatcher};
    thread_pool_init(&dispatcher->workers, &workers, dispatcher);
    int failure = thread_pool_reserve(&dispatcher->workers, options->least_workers);
    status = failure ? error_system(error, failure, "cannot start the workers") : run_loop(dispatcher, error);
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
    if (ends < known && dispatcher->pull) {
        pull_wake_watcher(dispatcher->pull);
    }
    if (!atomic_exchange(&dispatcher->stopping, true)) {
        eventfd_write(dispatcher->wakeup_fd, 1);
    }
    errno = saved;
}
