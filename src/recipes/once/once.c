/* Deciding whether a call runs the work. */
#include "base/error.h"
#include "core/store.h"
#include "recipes/once/call.h"

#include <string.h>

/* A schedule would wipe out a kept result, and a failed run of one must not pass for a success. */
static bool is_of_other_kind(const once_call *call, const record *record)
{
    return record->state != RECORD_NONE &&
           (record->state == RECORD_SCHEDULED) != (call->options.every_ms != 0);
}

static bool is_anothers(const once_call *call, const record *record)
{
    const char *own = call->options.fingerprint;
    if (is_of_other_kind(call, record)) {
        return true;
    }
    return own && record->fingerprint &&
           (strlen(own) != record->fingerprint_length ||
            memcmp(own, record->fingerprint, record->fingerprint_length) != 0);
}

/* Whether the record settles the call, whoever holds the lock. */
static bool is_final(const once_call *call, const record *record)
{
    /* A schedule that has been made shorter applies at once. */
    bool overdue = call->options.every_ms && record->state == RECORD_SCHEDULED &&
                   record->keep - record->left >= from_ms(call->options.keep_ms);
    return record_is_done(record) ? !overdue : record->state == RECORD_UNKNOWN;
}

static onelock_status refuse_as_anothers(once_call *call)
{
    const char *use = !is_of_other_kind(call, &call->reading->record) ? "a request with another fingerprint"
                      : call->options.every_ms
                          ? "work that runs once, not on a schedule: forget it, or take another key"
                          : "work on a schedule: forget it, or take another key";
    return error_set(&call->error, ONELOCK_MISMATCH, KEY_FORMAT " was used for %s", call->key, use);
}

/* Drops the reading before it. False if there is none, and then the call has been concluded. */
static bool adopt(once_call *call, reading *reading)
{
    reading_drop(call->reading);
    call->reading = reading;
    if (!reading) {
        call_conclude(call, error_no_memory(&call->error));
    }
    return reading;
}

static void unknown_unless_found(once_call *call)
{
    call_conclude(
        call, call->step.outcome == ONELOCK_DONE
                  ? ONELOCK_OK
                  : error_set(&call->error, ONELOCK_UNKNOWN,
                              "an at-most-once run of " KEY_FORMAT
                              " did not finish, and its outcome is unknown: forget the key to run it again",
                              call->key));
}

/* The record is final, or an at-most-once run's whose lock has been found free. */
static void replay(once_call *call)
{
    const record *record = &call->reading->record;
    if (is_anothers(call, record)) {
        call_conclude(call, refuse_as_anothers(call));
    } else if (!record_is_done(record)) {
        call_probe(call, unknown_unless_found);
    } else {
        call->result->dropped = record->state == RECORD_NOT_KEPT;
        bool copied = onelock_result_append(call->result, record->result, record->size) ||
                      record->state == RECORD_NOT_KEPT;
        call_conclude(call, copied ? ONELOCK_OK : error_no_memory(&call->error));
    }
}

static void give_up(once_call *call)
{
    describe_cancellation(false, &call->error);
    call_conclude(call, ONELOCK_CANCELLED);
}

/* A probe without the lock has found the work done. That may be the work of another request, which began
 * after this call last read the record. */
static void accept_finding(once_call *call)
{
    if (call->options.fingerprint && !adopt(call, read_record(call, NULL))) {
        return;
    }
    bool mismatch = call->options.fingerprint && is_anothers(call, &call->reading->record);
    call_conclude(call, mismatch ? refuse_as_anothers(call) : ONELOCK_OK);
}

static void run_unless_found(once_call *call)
{
    if (call->step.outcome == ONELOCK_DONE && is_anothers(call, &call->reading->record)) {
        /* The other request did the work and died. Its record stays, for its own retry. */
        call_conclude(call, refuse_as_anothers(call));
    } else if (call->step.outcome == ONELOCK_DONE) {
        /* The caller has its answer even if this fails. */
        call_finish(call, &call->reading->record);
        call_conclude(call, ONELOCK_OK);
    } else if (call->abandoned) {
        give_up(call);
    } else if (call->reading->record.state == RECORD_AT_RISK) {
        call_mark_unknown(call, &call->reading->record);
        unknown_unless_found(call);
    } else if (call->step.outcome != ONELOCK_NOT_DONE) {
        call_conclude(call, error_set(&call->error, ONELOCK_FAILED,
                                      "the probe could not tell whether " KEY_FORMAT " is done", call->key));
    } else {
        call_run(call);
    }
}

static void decide_holding(once_call *call)
{
    if (!adopt(call, read_record(call, call->lock))) {
        return;
    }
    const record *record = &call->reading->record;
    if (call->reading->failure.status != ONELOCK_OK) {
        call_conclude(call, error_copy(&call->error, &call->reading->failure));
    } else if (is_final(call, record)) {
        flight_answer(call, call->reading);
        replay(call);
    } else if (record->state == RECORD_AT_RISK && is_anothers(call, record)) {
        replay(call);
    } else {
        call_probe(call, run_unless_found);
    }
}

static void busy_unless_found(once_call *call)
{
    if (call->step.outcome == ONELOCK_DONE) {
        accept_finding(call);
    } else {
        call_conclude(call, error_set(&call->error, ONELOCK_BUSY,
                                      KEY_FORMAT " is busy: someone else is still running it", call->key));
    }
}

/* The wait ended without the lock. A duplicate may have had that, only to read the answer. */
static void settle_without_lock(once_call *call)
{
    bool busy = call->refusal.status == ONELOCK_BUSY;
    reading_drop(call->reading);
    reading *reading = call->reading = busy ? flight_read(call, true) : flight_take_answer(call);
    if (reading && reading->failure.status == ONELOCK_OK && is_final(call, &reading->record)) {
        replay(call);
    } else if (!busy) {
        call_conclude(call, error_copy(&call->error, &call->refusal));
    } else if (reading && is_anothers(call, &reading->record)) {
        call_conclude(call, refuse_as_anothers(call));
    } else {
        call_probe(call, busy_unless_found);
    }
}

void call_waited(once_call *call)
{
    if (call->found) {
        accept_finding(call);
    } else if (call->abandoned) {
        give_up(call);
    } else if (call->lock) {
        decide_holding(call);
    } else {
        settle_without_lock(call);
    }
}

void call_conclude(once_call *call, onelock_status status)
{
    bool only_tried =
        call->just_try && !call->lock && (status == ONELOCK_BUSY || status == ONELOCK_UNAVAILABLE);
    /* A stored result stands whatever happens to the lock afterwards. A scheduled run stores none. */
    onelock_error released;
    if (onelock_release(call->lock, &released) == ONELOCK_LOST && call->options.every_ms &&
        call->result->ran) {
        status = error_copy(&call->error, &released);
    }
    call->lock = NULL;
    call->just_try = false;
    bool lost_early = status == ONELOCK_LOST && !call->result->ran;
    bool closed = call->abandoned || call->store->close_by != NEVER;
    bool goes_on = (lost_early || only_tried) && !closed && clock_now() < call->wait_ends;
    call->next = goes_on ? call_await_lock : NULL;
    /* The caller must not take an early loss for a run. */
    call->error.status = !lost_early ? status : closed ? ONELOCK_CANCELLED : ONELOCK_UNAVAILABLE;
}

void call_start(once_call *call)
{
    if (!adopt(call, flight_read(call, false))) {
        return;
    }
    const reading *first = call->reading;
    bool rides_out = first->failure.status == ONELOCK_UNAVAILABLE && clock_now() < call->wait_ends;
    if (first->failure.status != ONELOCK_OK && !rides_out) {
        call_conclude(call, error_copy(&call->error, &first->failure));
    } else if (is_final(call, &first->record)) {
        replay(call);
    } else {
        /* Another request's mark is tested by a single try: it refuses this call while it runs, but may have
         * died. */
        call->just_try = is_anothers(call, &first->record);
        call->next = call_await_lock;
    }
}
