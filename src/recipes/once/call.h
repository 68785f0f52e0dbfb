/* One call of onelock_once.
 *
 * It reads the key's record, and if that has no answer, waits for the key's lock, reads again, and runs the
 * work. A handle's calls on one key form a flight: they share their reads, queue for the lock in the handle,
 * and the first to learn the answer gives it to all. */
#ifndef ONELOCK_RECIPES_ONCE_CALL_H
#define ONELOCK_RECIPES_ONCE_CALL_H

#include "core/canceller.h"
#include "core/records.h"
#include "recipes/once/result.h"

/* What a read of the record, or a run, came to. It does not change, and its last user frees it. */
typedef struct reading {
    atomic_size_t users;
    onelock_error failure;
    driver_record stored;
    record record;
} reading;

typedef struct once_call {
    onelock_store *store;
    const char *key;
    onelock_once_options options;
    onelock_once_fn work;
    void *data;
    nanos wait_ends;
    onelock_result *result;
    onelock_error error;
    onelock_canceller canceller; /* thrown by the caller's, or by an answer */

    /* Guarded by the store's flights_mutex. */
    struct flight *flight;
    LIST_ENTRY(once_call) in_flight;
    pthread_cond_t wake;
    bool engaged; /* it has read, and waits for the lock or holds it */
    bool running;
    reading *answer;
    bool acquired; /* the wait for the lock has ended, with these: */
    onelock_lock *lock;
    onelock_error refusal;
} once_call;

/* ---- flight.c ---- */

/* With no record yet. NULL when out of memory. */
reading *reading_new(void);
void reading_drop(reading *reading);

bool flight_join(once_call *call);
void flight_leave(once_call *call);

/* The record, as of some moment during this call; or none, unread, if another call will bring the answer.
 * `last` is the read after a wait that ended as busy. NULL when out of memory. */
reading *flight_read(once_call *call, bool last);

/* The record, read under the lock by this call alone. */
reading *read_record(once_call *call, const onelock_lock *lock);

/* Gives a final reading to the flight's other calls, and ends their waits. Later calls start afresh. */
void flight_answer(once_call *call, reading *answer);
reading *flight_take_answer(once_call *call);
void flight_mark_running(once_call *call, bool running);

/* Calls that begin from here on share nothing with those that are under way. */
void flight_disband(onelock_store *store, const char *key);

/* ---- wait.c ---- */

/* Asks the probe, if there is one. The call's result is the probe's after ONELOCK_DONE, and else empty. */
onelock_finding call_probe(once_call *call);

/* Waits for the lock, probing meanwhile. Returns it; or NULL, with *found or else with call->refusal. */
onelock_lock *call_await_lock(once_call *call, nanos until, bool *found);

/* ---- winner.c: these need the lock ---- */

onelock_status call_run(once_call *call, const onelock_lock *lock);

/* Stores the call's result as the finished work, and answers the flight. */
onelock_status call_finish(once_call *call, const onelock_lock *lock);

/* Marks a dead winner's at-most-once run as found to be unknown, which starts its last `keep`. */
void call_mark_unknown(once_call *call, const onelock_lock *lock, const record *at_risk);

#endif
