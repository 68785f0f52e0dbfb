/* Starting and ending one run. */
#include "base/error.h"
#include "core/store.h"
#include "recipes/schedule/handle.h"

#include <stdio.h>

#define UNUSED_KEEP (30 * DAY)
#define OWN_RETRY_DELAY SECOND

onelock_status schedule_read_clock(onelock_schedule *schedule, onelock_error *error)
{
    int64_t now_ms;
    onelock_status status = store_read_clock(schedule->store, schedule->key, &now_ms, error);
    if (status == ONELOCK_OK) {
        schedule->clock_ms = now_ms;
        schedule->clock_read_at = clock_now();
    }
    return status;
}

int64_t schedule_time_at(const onelock_schedule *schedule, nanos moment)
{
    return schedule->clock_ms + (moment - schedule->clock_read_at) / MILLISECOND;
}

static int64_t store_now_ms(const onelock_schedule *schedule)
{
    return schedule_time_at(schedule, clock_now());
}

static nanos record_keep(const onelock_schedule *schedule)
{
    int64_t now = store_now_ms(schedule);
    int64_t second_time = onelock_cron_next(schedule->cron, onelock_cron_next(schedule->cron, now));
    return earlier(after(from_ms(later(second_time - now, 0)), UNUSED_KEEP), RECORD_KEEP_MAX);
}

/* If this caller recorded a start, got no reply and so did no work, that run is left out of the record. */
static onelock_status read_record(onelock_schedule *schedule, onelock_error *error)
{
    schedule_record *record = &schedule->record;
    onelock_status status =
        schedule_record_read(schedule->store, schedule->key, schedule->lock, record, error);
    int64_t token = status == ONELOCK_OK && record->run_count > 0 ? record->runs[0].token : 0;
    if (token && (token == schedule->unconfirmed_written || token == schedule->unconfirmed_found)) {
        schedule->unconfirmed_found = token;
        memmove(record->runs, record->runs + 1, --record->run_count * sizeof *record->runs);
    }
    return status;
}

static int32_t attempts_used(const schedule_record *record, int64_t time_ms)
{
    for (const stored_run *each = record->runs; each < record->runs + record->run_count; each++) {
        if (each->run.scheduled_ms == time_ms && each->run.state != ONELOCK_RUN_NOT_STARTED) {
            return each->run.attempt;
        }
    }
    return 0;
}

/* Whether that time needs no further run, whoever holds the lock. */
static bool is_settled(const onelock_schedule *schedule, int64_t time_ms)
{
    const schedule_record *record = &schedule->record;
    int64_t now = store_now_ms(schedule);
    if (record->kind == RECORD_EVERY) {
        return time_ms <= now - record->interval_age / MILLISECOND + EARLY_MS;
    }
    bool is_before_history = record->run_count == ONELOCK_RUNS_MAX;
    for (const stored_run *each = record->runs; each < record->runs + record->run_count; each++) {
        const onelock_run *run = &each->run;
        /* A run in the future comes from a wrong clock, and must not stop the schedule until then. */
        bool is_later = run->scheduled_ms > time_ms && run->scheduled_ms <= now + EARLY_MS &&
                        run->state != ONELOCK_RUN_NOT_STARTED;
        if (is_later || (run->scheduled_ms == time_ms && run->state == ONELOCK_RUN_SUCCEEDED)) {
            return true;
        }
        is_before_history &= time_ms < run->scheduled_ms;
    }
    return is_before_history || attempts_used(record, time_ms) >= schedule->options.attempts;
}

static bool has_own_expression(const onelock_schedule *schedule)
{
    return strcmp(schedule->record.expression, schedule->cron->expression) == 0 &&
           strcmp(schedule->record.zone, schedule->cron->zone_name) == 0;
}

static void set_expression(onelock_schedule *schedule, int64_t since_ms)
{
    schedule_record *record = &schedule->record;
    memcpy(record->expression, schedule->cron->expression, sizeof record->expression);
    memcpy(record->zone, schedule->cron->zone_name, sizeof record->zone);
    record->since_ms = since_ms;
}

static void add_run(onelock_schedule *schedule, int64_t time_ms)
{
    schedule_record *record = &schedule->record;
    if (!has_own_expression(schedule)) {
        set_expression(schedule, time_ms - 1);
    }
    onelock_run run = {ONELOCK_RUN_RUNNING,
                       .scheduled_ms = time_ms,
                       .started_ms = store_now_ms(schedule),
                       .duration_ms = -1,
                       .exit_status = -1,
                       .attempt = attempts_used(record, time_ms) + 1,
                       .pid = schedule->store->identity.pid,
                       .missed_before =
                           cron_times_between(schedule->cron, schedule_record_covers(record), time_ms - 1)};
    const onelock_run *newest = &record->runs[0].run;
    if (record->run_count > 0 && newest->state == ONELOCK_RUN_NOT_STARTED &&
        newest->scheduled_ms == time_ms && newest->pid == run.pid) {
        /* It is replaced, so that one process that cannot start the work does not fill the history. */
        run.missed_before = newest->missed_before;
    } else {
        record->run_count += record->run_count < ONELOCK_RUNS_MAX;
        memmove(record->runs + 1, record->runs, (record->run_count - 1) * sizeof *record->runs);
    }
    record->runs[0] = (stored_run){run, .token = (int64_t)onelock_token(schedule->lock)};
    memcpy(record->runs[0].host, schedule->store->identity.host_name, sizeof record->runs[0].host);
}

static void release_key(onelock_schedule *schedule)
{
    onelock_release(schedule->lock, NULL);
    schedule->lock = NULL;
}

/* Takes the lock, and reads the record under it. The caller releases, whatever this returns. */
static onelock_status lock_and_read(onelock_schedule *schedule, nanos wait, onelock_error *error)
{
    const onelock_options *options =
        ONELOCK_OPTIONS(.wait_ms = wait / MILLISECOND, .max_hold_ms = schedule->options.max_hold_ms,
                        .label = schedule->label, .canceller = &schedule->canceller);
    onelock_status status = onelock_acquire(schedule->store, schedule->key, options, &schedule->lock, error);
    status = status == ONELOCK_OK ? read_record(schedule, error) : status;
    onelock_run *newest = &schedule->record.runs[0].run;
    if (status == ONELOCK_OK && schedule->record.run_count > 0 && newest->state == ONELOCK_RUN_RUNNING) {
        newest->state = ONELOCK_RUN_INTERRUPTED;
    }
    return status;
}

/* A write that got no reply may still arrive, and replace a later write of the same hold. So it is not
 * repeated: the caller releases, and the store then refuses it. */
static onelock_status write_before_work(onelock_schedule *schedule, onelock_error *error)
{
    retry_limits limits = one_retry(schedule->store);
    limits.one_try = true;
    nanos keep = record_keep(schedule);
    onelock_status status = schedule_record_write(schedule->lock, &schedule->record, keep, limits, error);
    if (status == ONELOCK_OK) {
        index_add(schedule->store, schedule->key, store_now_ms(schedule), keep, &schedule->canceller);
    }
    return status;
}

/* To a caller, "lost" would mean that the work has run. */
static onelock_status loss_as_outage(onelock_status status, onelock_error *error)
{
    return status == ONELOCK_LOST ? error->status = ONELOCK_UNAVAILABLE : status;
}

onelock_status schedule_try_time(onelock_schedule *schedule, int64_t time_ms, nanos wait,
                                 onelock_error *error)
{
    onelock_status status = read_record(schedule, error);
    if (status != ONELOCK_OK || is_settled(schedule, time_ms)) {
        return status;
    }
    status = lock_and_read(schedule, wait, error);
    if (status == ONELOCK_OK && !is_settled(schedule, time_ms)) {
        add_run(schedule, time_ms);
        status = write_before_work(schedule, error);
        if (status == ONELOCK_OK) {
            schedule->run_began = clock_now();
            return ONELOCK_OK;
        }
        schedule->unconfirmed_written = schedule->record.runs[0].token;
    }
    release_key(schedule);
    if (status == ONELOCK_BUSY && read_record(schedule, NULL) == ONELOCK_OK &&
        is_settled(schedule, time_ms)) {
        return ONELOCK_OK;
    }
    return loss_as_outage(status, error);
}

onelock_status schedule_register(onelock_schedule *schedule, onelock_error *error)
{
    onelock_status status = read_record(schedule, error);
    if (status == ONELOCK_OK && !has_own_expression(schedule)) {
        status = lock_and_read(schedule, 0, error);
        if (status == ONELOCK_OK && !has_own_expression(schedule)) {
            set_expression(schedule, store_now_ms(schedule));
            status = write_before_work(schedule, error);
        }
        release_key(schedule);
    }
    /* If the key is busy, the first run records the schedule. */
    schedule->registered = status == ONELOCK_OK || status == ONELOCK_BUSY;
    schedule->settled_ms = store_now_ms(schedule);
    if (status == ONELOCK_OK) {
        schedule->settled_ms = earlier(schedule->settled_ms, schedule->record.since_ms);
    }
    return schedule->registered ? ONELOCK_OK : loss_as_outage(status, error);
}

/* Copies the end of the text, from the start of a UTF-8 character. */
static void copy_message(char out[ONELOCK_RUN_MESSAGE_MAX + 1], const char *text)
{
    size_t length = strlen(text);
    if (length > ONELOCK_RUN_MESSAGE_MAX) {
        text += length - ONELOCK_RUN_MESSAGE_MAX;
        for (int i = 0; i < 3 && (*text & 0xc0) == 0x80; i++) {
            text++;
        }
    }
    stpcpy(out, text);
}

static onelock_status end_run(onelock_schedule *schedule, onelock_run_state state, int exit_status,
                              const char *message, onelock_error *error)
{
    if (!schedule || !schedule->lock || exit_status < 0) {
        return error_set(error, ONELOCK_INVALID, "no run has been started, or the exit status is negative");
    }
    if (store_check(schedule->store, error) != ONELOCK_OK) {
        return ONELOCK_INVALID;
    }
    schedule_record *record = &schedule->record;
    onelock_run *run = &record->runs[0].run;
    nanos now = clock_now();
    run->state = state;
    run->exit_status = exit_status;
    run->duration_ms = (now - schedule->run_began) / MILLISECOND;
    copy_message(record->runs[0].message, message ? message : "");
    record->succeeded_ms = state == ONELOCK_RUN_SUCCEEDED ? store_now_ms(schedule) : record->succeeded_ms;
    if (state == ONELOCK_RUN_SUCCEEDED ||
        (state == ONELOCK_RUN_FAILED && run->attempt >= schedule->options.attempts)) {
        schedule->settled_ms = run->scheduled_ms;
    }
    schedule->retry_at = now + OWN_RETRY_DELAY;
    /* An outage that is shorter than the lease must not make the run count as interrupted. */
    nanos deadline = now + later(schedule->store->intervals.lease, schedule->store->intervals.timeout);
    onelock_status status = schedule_record_write(schedule->lock, record, record_keep(schedule),
                                                  (retry_limits){deadline, .deadline = deadline}, error);
    release_key(schedule);
    return status == ONELOCK_OK ? error_clear(error) : status;
}

onelock_status onelock_schedule_finish(onelock_schedule *schedule, int exit_status, const char *message,
                                       onelock_error *error)
{
    return end_run(schedule, exit_status ? ONELOCK_RUN_FAILED : ONELOCK_RUN_SUCCEEDED, exit_status, message,
                   error);
}

onelock_status onelock_schedule_give_back(onelock_schedule *schedule, int exit_status, const char *message,
                                          onelock_error *error)
{
    return end_run(schedule, ONELOCK_RUN_NOT_STARTED, exit_status, message, error);
}
