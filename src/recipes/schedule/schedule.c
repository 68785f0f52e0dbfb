/* A schedule's handle, and waiting until a run is this caller's. */
#include "recipes/schedule/handle.h"

#include "base/error.h"
#include "core/arguments.h"
#include "core/store.h"

#include <stdlib.h>

#define DEFAULT_OUTAGE_LIMIT (300 * SECOND)
#define OUTAGE_PAUSE (250 * MILLISECOND)
#define CLOCK_READ_INTERVAL (60 * SECOND)

/* A caller waits for the key in steps, with exponential backoff. After each it reads whether the key's holder
 * has taken its time. */
#define FIRST_WAIT (50 * MILLISECOND)
#define LONGEST_WAIT (5 * SECOND)

static onelock_status read_schedule_options(const onelock_schedule_options *given,
                                            onelock_schedule_options *options, onelock_error *error)
{
    *options = (onelock_schedule_options){0};
    onelock_status status =
        given ? read_sized_struct(given, options, sizeof *options, "ONELOCK_SCHEDULE_OPTIONS", error)
              : ONELOCK_OK;
    if (status != ONELOCK_OK) {
        return status;
    }
    if (options->attempts < 0 || options->wait_ms < ONELOCK_NO_WAIT || options->max_hold_ms < 0) {
        return error_set(error, ONELOCK_INVALID, "attempts, wait_ms or max_hold_ms is negative");
    }
    options->attempts = options->attempts ? options->attempts : 1;
    return check_label(options->label, "label", error);
}

onelock_status onelock_schedule_new(onelock_store *store, const char *key,
                                    const onelock_schedule_options *options, onelock_schedule **schedule,
                                    onelock_error *error)
{
    if (!schedule) {
        return error_set(error, ONELOCK_INVALID, "the `schedule` argument is NULL");
    }
    *schedule = NULL;
    if (store_check(store, error) != ONELOCK_OK || check_key(key, error) != ONELOCK_OK) {
        return ONELOCK_INVALID;
    }
    onelock_schedule_options known;
    onelock_cron *cron;
    onelock_status status = read_schedule_options(options, &known, error);
    if (status != ONELOCK_OK ||
        (status = onelock_cron_parse(known.cron, known.zone, &cron, error)) != ONELOCK_OK) {
        return status;
    }
    onelock_schedule *made = calloc(1, sizeof *made);
    if (!made) {
        onelock_cron_free(cron);
        return error_no_memory(error);
    }
    made->store = store;
    made->options = known;
    made->cron = cron;
    stpcpy(made->key, key);
    stpcpy(made->label, known.label ? known.label : "");
    canceller_init_child(&made->canceller, known.canceller);
    store_retain(store);
    *schedule = made;
    return ONELOCK_OK;
}

void onelock_schedule_free(onelock_schedule *schedule)
{
    if (!schedule || store_inherited(schedule->store)) {
        return;
    }
    onelock_release(schedule->lock, NULL);
    canceller_destroy_child(&schedule->canceller, schedule->options.canceller);
    store_release(schedule->store);
    onelock_cron_free(schedule->cron);
    free(schedule);
}

const onelock_lock *onelock_schedule_lock(const onelock_schedule *schedule)
{
    return schedule ? schedule->lock : NULL;
}

static onelock_status sleep_until(onelock_schedule *schedule, nanos deadline, onelock_error *error)
{
    return canceller_sleep(&schedule->canceller, schedule->store, deadline, error);
}

/* The moment of clock_now at which the scheduled time after `time_ms` comes. */
static nanos next_time_comes(const onelock_schedule *schedule, int64_t time_ms)
{
    int64_t next = onelock_cron_next(schedule->cron, time_ms);
    return next < 0 ? NEVER : after(schedule->clock_read_at, from_ms(later(next - schedule->clock_ms, 0)));
}

/* As schedule_try_time, but it waits for the key until `deadline`, or until the next scheduled time. */
static onelock_status await_time(onelock_schedule *schedule, int64_t time_ms, nanos deadline,
                                 onelock_error *error)
{
    deadline = earlier(deadline, next_time_comes(schedule, time_ms));
    onelock_status status;
    nanos step = FIRST_WAIT;
    do {
        status = schedule_try_time(schedule, time_ms, earlier(step, later(deadline - clock_now(), 0)), error);
        step = earlier(2 * step, LONGEST_WAIT);
        schedule->waiting_at = status == ONELOCK_BUSY ? clock_now() : schedule->waiting_at;
    } while (status == ONELOCK_BUSY && clock_now() < deadline);
    return status;
}

static onelock_status start_due(onelock_schedule *schedule, onelock_error *error)
{
    int64_t wait_ms = schedule->options.wait_ms;
    nanos began = clock_now();
    nanos deadline = wait_ms == ONELOCK_NO_WAIT ? began
                     : wait_ms > 0              ? after(began, from_ms(wait_ms))
                                                : NEVER;
    int64_t time_ms = -1;
    schedule->waiting_at = began;
    for (;;) {
        onelock_status status = schedule_read_clock(schedule, error);
        if (status == ONELOCK_OK) {
            /* The call belongs to the moment when it began, also after an outage. */
            time_ms = time_ms >= 0
                          ? time_ms
                          : onelock_cron_latest(schedule->cron, schedule_time_at(schedule, began) + EARLY_MS);
            status = time_ms < 0 ? ONELOCK_OK : await_time(schedule, time_ms, deadline, error);
        }
        nanos give_up = wait_ms ? deadline : schedule->waiting_at + DEFAULT_OUTAGE_LIMIT;
        if (status != ONELOCK_UNAVAILABLE || clock_now() >= give_up ||
            (status = sleep_until(schedule, earlier(clock_now() + OUTAGE_PAUSE, give_up), error)) !=
                ONELOCK_OK) {
            return status;
        }
    }
}

/* Starts a run, or else waits until it is worth trying again. */
static onelock_status advance(onelock_schedule *schedule, onelock_error *error)
{
    onelock_status status = schedule_read_clock(schedule, error);
    if (status == ONELOCK_OK && !schedule->registered) {
        status = schedule_register(schedule, error);
    }
    if (status != ONELOCK_OK) {
        return status;
    }
    int64_t time_ms = onelock_cron_latest(schedule->cron, schedule->clock_ms);
    if (time_ms <= schedule->settled_ms) {
        nanos next = next_time_comes(schedule, schedule->clock_ms);
        return sleep_until(schedule, earlier(next, clock_now() + CLOCK_READ_INTERVAL), error);
    }
    if (clock_now() < schedule->retry_at) {
        return sleep_until(schedule, schedule->retry_at, error);
    }
    status = await_time(schedule, time_ms, NEVER, error);
    if (status == ONELOCK_OK && !schedule->lock) {
        schedule->settled_ms = time_ms;
    }
    return status == ONELOCK_BUSY ? ONELOCK_OK : status;
}

static onelock_status start_next(onelock_schedule *schedule, onelock_error *error)
{
    onelock_status status = ONELOCK_OK;
    while (status == ONELOCK_OK && !schedule->lock) {
        status = advance(schedule, error);
        if (error_may_pass(status)) {
            status = sleep_until(schedule, clock_now() + OUTAGE_PAUSE, error);
        }
    }
    return status;
}

static onelock_status start_with(onelock_status (*start)(onelock_schedule *, onelock_error *),
                                 onelock_schedule *schedule, const onelock_run **run, onelock_error *error)
{
    if (!schedule || !run) {
        return error_set(error, ONELOCK_INVALID, "the `schedule` or `run` argument is NULL");
    }
    *run = NULL;
    if (store_check(schedule->store, error) != ONELOCK_OK) {
        return ONELOCK_INVALID;
    }
    if (schedule->lock) {
        return error_set(error, ONELOCK_INVALID, "the last run has not been finished");
    }
    onelock_error failure;
    if (start(schedule, &failure) != ONELOCK_OK) {
        return error_copy(error, &failure);
    }
    *run = schedule->lock ? stored_run_view(&schedule->record.runs[0]) : NULL;
    return error_clear(error);
}

onelock_status onelock_schedule_start_due(onelock_schedule *schedule, const onelock_run **run,
                                          onelock_error *error)
{
    return start_with(start_due, schedule, run, error);
}

onelock_status onelock_schedule_start_next(onelock_schedule *schedule, const onelock_run **run,
                                           onelock_error *error)
{
    return start_with(start_next, schedule, run, error);
}
