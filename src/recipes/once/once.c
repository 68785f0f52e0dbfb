/* Deciding whether a call runs the work. */
#include "base/error.h"
#include "core/arguments.h"
#include "core/store.h"
#include "recipes/once/call.h"

#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_WAIT_MS = 30000,
    DEFAULT_KEEP_MS = 3600000,
    DEFAULT_PROBE_INTERVAL_MS = 20
};

static bool is_anothers(const once_call *call, const record *record)
{
    const char *own = call->options.fingerprint;
    return own && record->fingerprint &&
           (strlen(own) != record->fingerprint_length ||
            memcmp(own, record->fingerprint, record->fingerprint_length) != 0);
}

/* Whether the record settles the call, whoever holds the lock. */
static bool is_final(const once_call *call, const record *record)
{
    /* A schedule that has been made shorter applies at once. */
    bool overdue = call->options.every_ms && record->keep - record->left >= from_ms(call->options.keep_ms);
    return record_is_done(record) ? !overdue : record->state == RECORD_UNKNOWN;
}

static onelock_status refuse_fingerprint(once_call *call)
{
    return error_set(&call->error, ONELOCK_MISMATCH,
                     KEY_FORMAT " was used for a request with another fingerprint", call->key);
}

/* The record is final, or an at-most-once run's whose lock has been found free. */
static onelock_status replay(once_call *call, const record *record)
{
    if (is_anothers(call, record)) {
        return refuse_fingerprint(call);
    }
    if (!record_is_done(record)) {
        return call_probe(call) == ONELOCK_DONE
                   ? ONELOCK_OK
                   : error_set(&call->error, ONELOCK_UNKNOWN,
                               "an at-most-once run of " KEY_FORMAT
                               " did not finish, and its outcome is unknown: forget the key to run it again",
                               call->key);
    }
    call->result->dropped = record->state == RECORD_NOT_KEPT;
    bool copied =
        onelock_result_append(call->result, record->result, record->size) || record->state == RECORD_NOT_KEPT;
    return copied ? ONELOCK_OK : error_no_memory(&call->error);
}

static onelock_status decide_holding(once_call *call, const onelock_lock *lock, reading *reading)
{
    const record *record = &reading->record;
    if (reading->failure.status != ONELOCK_OK) {
        return error_copy(&call->error, &reading->failure);
    }
    bool at_risk = record->state == RECORD_AT_RISK;
    if (is_final(call, record) || (at_risk && is_anothers(call, record))) {
        if (!at_risk) {
            flight_answer(call, reading);
        }
        return replay(call, record);
    }
    onelock_finding finding = call_probe(call);
    if (finding == ONELOCK_DONE) {
        /* The caller has its answer even if this fails. */
        call_finish(call, lock);
        return ONELOCK_OK;
    }
    if (at_risk) {
        call_mark_unknown(call, lock, record);
        call->options.probe = NULL; /* it has just been asked */
        return replay(call, record);
    }
    if (finding != ONELOCK_NOT_DONE) {
        return error_set(&call->error, ONELOCK_FAILED,
                         "the probe could not tell whether " KEY_FORMAT " is done", call->key);
    }
    return call_run(call, lock);
}

static onelock_status use_lock(once_call *call, onelock_lock *lock)
{
    reading *reading = read_record(call, lock);
    onelock_status status = reading ? decide_holding(call, lock, reading) : error_no_memory(&call->error);
    reading_drop(reading);
    /* A stored result stands whatever happens to the lock afterwards. A scheduled run stores none. */
    onelock_error released;
    if (onelock_release(lock, &released) == ONELOCK_LOST && call->options.every_ms && call->result->ran) {
        return error_copy(&call->error, &released);
    }
    return status;
}

/* The wait ended without the lock. A duplicate may have had that, only to read the answer. */
static onelock_status settle_without_lock(once_call *call)
{
    bool busy = call->refusal.status == ONELOCK_BUSY;
    reading *reading = busy ? flight_read(call, true) : flight_take_answer(call);
    onelock_status status;
    if (reading && reading->failure.status == ONELOCK_OK && is_final(call, &reading->record)) {
        status = replay(call, &reading->record);
    } else if (!busy) {
        status = error_copy(&call->error, &call->refusal);
    } else if (reading && is_anothers(call, &reading->record)) {
        status = refuse_fingerprint(call);
    } else if (call_probe(call) == ONELOCK_DONE) {
        status = ONELOCK_OK;
    } else {
        status = error_set(&call->error, ONELOCK_BUSY,
                           KEY_FORMAT " is busy: someone else is still running it", call->key);
    }
    reading_drop(reading);
    return status;
}

/* Another request's mark is tested by a single try: it refuses this call while it runs, but may have died. */
static onelock_status contend(once_call *call, bool marked_by_another)
{
    for (bool just_try = marked_by_another;; just_try = false) {
        bool found;
        onelock_lock *lock = call_await_lock(call, just_try ? 0 : call->wait_ends, &found);
        if (found) {
            return ONELOCK_OK;
        }
        onelock_status status = lock ? use_lock(call, lock) : settle_without_lock(call);
        bool lost_early = status == ONELOCK_LOST && !call->result->ran;
        bool closed = call->store->close_by != NEVER;
        if (closed || clock_now() >= call->wait_ends) {
            /* The caller must not take that for a run. */
            call->error.status = !lost_early ? status : closed ? ONELOCK_CANCELLED : ONELOCK_UNAVAILABLE;
            return call->error.status;
        }
        if (!lost_early &&
            !(just_try && !lock && (status == ONELOCK_BUSY || status == ONELOCK_UNAVAILABLE))) {
            return status;
        }
    }
}

static onelock_status decide(once_call *call)
{
    reading *first = flight_read(call, false);
    if (!first) {
        return error_no_memory(&call->error);
    }
    onelock_status status = first->failure.status;
    bool rides_out = status == ONELOCK_UNAVAILABLE && clock_now() < call->wait_ends;
    if (status != ONELOCK_OK && !rides_out) {
        error_copy(&call->error, &first->failure);
    } else if (is_final(call, &first->record)) {
        status = replay(call, &first->record);
    } else {
        status = contend(call, is_anothers(call, &first->record));
    }
    reading_drop(first);
    return status;
}

static void apply_defaults(once_call *call)
{
    onelock_once_options *options = &call->options;
    if (options->every_ms) {
        options->wait_ms = ONELOCK_NO_WAIT;
        options->keep_ms = options->every_ms - options->every_ms / 10;
    }
    options->keep_ms = options->keep_ms ? options->keep_ms : DEFAULT_KEEP_MS;
    options->probe_interval_ms =
        options->probe_interval_ms ? options->probe_interval_ms : DEFAULT_PROBE_INTERVAL_MS;
    nanos wait = from_ms(options->wait_ms ? later(options->wait_ms, 0) : DEFAULT_WAIT_MS);
    call->wait_ends = options->wait_ms == ONELOCK_FOREVER ? NEVER : after(clock_now(), wait);
}

/* So that the call can go on using the key's shard, and the store's memory, past a close. */
static shard *pin_for(onelock_store *store, const char *key)
{
    shard *shard = store_shard(store, store_hash(store, key, strlen(key)));
    shard_pin(shard);
    return shard;
}

onelock_status onelock_once(onelock_store *store, const char *key, const onelock_once_options *options,
                            onelock_once_fn work, void *data, onelock_result **result, onelock_error *error)
{
    if (result) {
        *result = NULL;
    }
    once_call call = {store, key, .work = work, .data = data, .wake = PTHREAD_COND_INITIALIZER};
    if (store_check(store, error) != ONELOCK_OK || check_key(key, error) != ONELOCK_OK) {
        return ONELOCK_INVALID;
    }
    onelock_status status = work ? read_once_options(options, &call.options, error)
                                 : error_set(error, ONELOCK_INVALID, "there is no function to run");
    if (status != ONELOCK_OK) {
        return status;
    }
    apply_defaults(&call);
    shard *pinned = pin_for(store, key);
    canceller_follow(&call.canceller, call.options.canceller);
    call.result = calloc(1, sizeof *call.result);
    if (call.result && flight_join(&call)) {
        status = decide(&call);
        flight_leave(&call);
    } else {
        status = error_no_memory(&call.error);
    }
    canceller_unfollow(&call.canceller, call.options.canceller);
    shard_unpin(pinned);
    if (result && (status == ONELOCK_OK || onelock_result_ran(call.result))) {
        *result = call.result;
    } else {
        onelock_result_free(call.result);
    }
    return status == ONELOCK_OK ? error_clear(error) : error_copy(error, &call.error);
}

onelock_status onelock_forget(onelock_store *store, const char *key, bool *forgotten, onelock_error *error)
{
    bool ignored;
    forgotten = forgotten ? forgotten : &ignored;
    *forgotten = false;
    if (store_check(store, error) != ONELOCK_OK || check_key(key, error) != ONELOCK_OK) {
        return ONELOCK_INVALID;
    }
    shard *pinned = pin_for(store, key);
    onelock_status status = record_forget(store, key, forgotten, error);
    flight_disband(store, key);
    shard_unpin(pinned);
    return status == ONELOCK_OK ? error_clear(error) : status;
}
