/* One caller's view of a schedule.
 *
 * A run holds the key's lock. Under that lock it adds itself to the key's record before the work, and writes
 * its outcome afterwards. So a caller that gets the lock and finds a run that has not ended knows that it was
 * interrupted. */
#ifndef ONELOCK_RECIPES_SCHEDULE_HANDLE_H
#define ONELOCK_RECIPES_SCHEDULE_HANDLE_H

#include "core/canceller.h"
#include "recipes/schedule/record.h"

enum {
    /* A host's cron may fire this much before the store's clock reaches the time. */
    EARLY_MS = 10000
};

struct onelock_schedule {
    onelock_store *store;
    onelock_schedule_options options;
    onelock_cron *cron;
    onelock_canceller canceller; /* a child of the caller's */
    char key[ONELOCK_KEY_MAX + 1];
    char label[ONELOCK_LABEL_MAX + 1];

    int64_t clock_ms; /* the store's time when it was last read */
    nanos clock_read_at;
    schedule_record record; /* as it was last read. During a run, that run is its first */
    onelock_lock *lock;     /* during a run */
    nanos run_began;
    nanos waiting_at; /* when the call began, or last found the key busy: an outage counts from then */
    /* Holds under which this caller wrote a start, got no reply, and so did no work; or 0. The store has at
     * most one of those starts: the last that was written, or else the last that a read found. */
    int64_t unconfirmed_written;
    int64_t unconfirmed_found;

    /* For onelock_schedule_start_next. */
    bool registered;
    int64_t settled_ms; /* this caller has nothing more to do for the times up to this one */
    nanos retry_at;     /* after its own failure, it lets the standbys go first */
};

/* ---- run.c ---- */

onelock_status schedule_read_clock(onelock_schedule *schedule, onelock_error *error);

/* The store's time at a moment of clock_now. */
int64_t schedule_time_at(const onelock_schedule *schedule, nanos moment);

/* Starts a run of that scheduled time, which sets schedule->lock, unless none is needed. ONELOCK_BUSY if the
 * key stays held for `wait`. */
onelock_status schedule_try_time(onelock_schedule *schedule, int64_t time_ms, nanos wait,
                                 onelock_error *error);

/* Records a new or changed schedule, so that its missed times can be told. Sets settled_ms. */
onelock_status schedule_register(onelock_schedule *schedule, onelock_error *error);

#endif
