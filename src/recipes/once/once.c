/* Deciding whether a call runs the work. */
#include "base/error.h"
#include "core/store.h"
#include "recipes/once/call.h"

#include <string.h>

/* A key is used with every_ms or without. Otherwise a scheduled run would replace a kept result, and a failed
 * scheduled run would look like a success. */
static bool is_of_other_kind(const once_call *call, const record *record)
{
    return record->state == RECORD_CRON ||
           (record->state != RECORD_NONE && (record->state == RECORD_EVERY) != (call->options.every_ms != 0));
}

static bool is_of_other_request(const once_call *call, const record *record)
{
    const char *own = call->options.fingerprint;
    if (is_of_other_kind(call, record)) {
        return true;
    }
    return own && record->fingerprint &&
           (strlen(own) != record->fingerprint_length ||
            memcmp(own, record->fingerprint, record->fingerprint_length) != 0);
}

/* Whether the record decides the call's result, whoever holds the lock. */
static bool is_final(const once_call *call, const record *record)
{
    /* A schedule that has been made shorter applies at once. */
    bool is_due = call->options.every_ms && record->state == RECORD_EVERY &&
                  record->keep - record->left >= from_ms(call->options.keep_ms);
    return record_is_done(record) ? !is_due : record->state == RECORD_UNKNOWN;
}

static onelock_status describe_mismatch(once_call *call)
{
    const char *use = !is_of_other_kind(call, &call->snapshot->record) ? "a request with another fingerprint"
                      : call->snapshot->record.state == RECORD_CRON
                          ? "work on a cron schedule: forget it, or take another key"
                      : call->options.every_ms
                          ? "work that runs once, not on a schedule: forget it, or take another key"
                          : "work on a schedule: forget it, or take another key";
    return error_set(&call->error, ONELOCK_MISMATCH, KEY_FORMAT " was used for %s", call->key, use);
}

/* Replaces the call's snapshot. False if the new one is NULL, and then the call has ended as out of
 * memory. */
static bool set_snapshot(once_call *call, snapshot *snapshot)
{
    snapshot_unref(call->snapshot);
    call->snapshot = snapshot;
    if (!snapshot) {
        call_release_and_finish(call, error_no_memory(&call->error));
    }
    return snapshot;
}

static void unknown_unless_found(once_call *call)
{
    call_release_and_finish(
        call, call->step.outcome == ONELOCK_DONE
                  ? ONELOCK_OK
                  : error_set(&call->error, ONELOCK_UNKNOWN,
                              "an at-most-once run of " KEY_FORMAT
                              " did not finish, and its outcome is unknown: forget the key to run it again",
                              call->key));
}

/* The record is final, or is the marker of an at-most-once run whose lock was free. */
static void replay(once_call *call)
{
    const record *record = &call->snapshot->record;
    if (is_of_other_request(call, record)) {
        call_release_and_finish(call, describe_mismatch(call));
    } else if (!record_is_done(record)) {
        call_probe(call, unknown_unless_found);
    } else {
        call->result->dropped = record->state == RECORD_NOT_KEPT;
        call->result->age = later(record->keep - record->left, 0);
        bool copied = onelock_result_append(call->result, record->result, record->size) ||
                      record->state == RECORD_NOT_KEPT;
        call_release_and_finish(call, copied ? ONELOCK_OK : error_no_memory(&call->error));
    }
}

static void finish_cancelled(once_call *call)
{
    describe_cancellation(false, &call->error);
    call_release_and_finish(call, ONELOCK_CANCELLED);
}

/* A probe without the lock has found the work done. That may be the work of another request, which began
 * after this call last read the record. */
static void accept_probe_result(once_call *call)
{
    if (!call->options.fingerprint) {
        call_release_and_finish(call, ONELOCK_OK);
        return;
    }
    if (!set_snapshot(call, read_record_after_probe(call))) {
        return;
    }
    if (call->snapshot->failure.status != ONELOCK_OK) {
        call_release_and_finish(call, error_copy(&call->error, &call->snapshot->failure));
    } else if (is_of_other_request(call, &call->snapshot->record)) {
        call_release_and_finish(call, describe_mismatch(call));
    } else {
        call_release_and_finish(call, ONELOCK_OK);
    }
}

static void run_unless_found(once_call *call)
{
    if (call->step.outcome == ONELOCK_DONE && is_of_other_request(call, &call->snapshot->record)) {
        /* The other request did the work and died. Its record stays, for its own retry. */
        call_release_and_finish(call, describe_mismatch(call));
    } else if (call->step.outcome == ONELOCK_DONE) {
        /* The caller has its answer even if this fails. */
        call_store_result(call, &call->snapshot->record);
        call_release_and_finish(call, ONELOCK_OK);
    } else if (call->abandoned) {
        finish_cancelled(call);
    } else if (call->snapshot->record.state == RECORD_AT_MOST_ONCE) {
        call_mark_unknown(call, &call->snapshot->record);
        unknown_unless_found(call);
    } else if (call->step.outcome != ONELOCK_NOT_DONE) {
        call_release_and_finish(call, error_set(&call->error, ONELOCK_FAILED,
                                                "the probe could not tell whether " KEY_FORMAT " is done",
                                                call->key));
    } else {
        call_run(call);
    }
}

static void decide_with_lock(once_call *call)
{
    if (!set_snapshot(call, read_record(call, call->lock))) {
        return;
    }
    const record *record = &call->snapshot->record;
    if (call->snapshot->failure.status != ONELOCK_OK) {
        call_release_and_finish(call, error_copy(&call->error, &call->snapshot->failure));
    } else if (is_final(call, record)) {
        group_publish(call, call->snapshot);
        replay(call);
    } else if (record->state == RECORD_AT_MOST_ONCE && is_of_other_request(call, record)) {
        replay(call);
    } else {
        call_probe(call, run_unless_found);
    }
}

static void busy_unless_found(once_call *call)
{
    if (call->step.outcome == ONELOCK_DONE) {
        accept_probe_result(call);
    } else {
        call_release_and_finish(call, error_set(&call->error, ONELOCK_BUSY,
                                                KEY_FORMAT " is busy: someone else is still running it",
                                                call->key));
    }
}

/* The wait ended without the lock. A duplicate may have held it only to read the answer. */
static void decide_without_lock(once_call *call)
{
    bool busy = call->acquire_error.status == ONELOCK_BUSY;
    snapshot_unref(call->snapshot);
    snapshot *snapshot = call->snapshot = busy ? group_read(call, true) : group_take_answer(call);
    if (snapshot && snapshot->failure.status == ONELOCK_OK && is_final(call, &snapshot->record)) {
        replay(call);
    } else if (!busy) {
        call_release_and_finish(call, error_copy(&call->error, &call->acquire_error));
    } else if (snapshot && is_of_other_request(call, &snapshot->record)) {
        call_release_and_finish(call, describe_mismatch(call));
    } else {
        call_probe(call, busy_unless_found);
    }
}

void call_after_wait(once_call *call)
{
    if (call->found) {
        accept_probe_result(call);
    } else if (call->abandoned) {
        finish_cancelled(call);
    } else if (call->lock) {
        decide_with_lock(call);
    } else {
        decide_without_lock(call);
    }
}

void call_release_and_finish(once_call *call, onelock_status status)
{
    bool only_tried =
        call->single_try && !call->lock && (status == ONELOCK_BUSY || status == ONELOCK_UNAVAILABLE);
    /* A stored result is valid whatever happens to the lock afterwards. A scheduled run stores none. */
    onelock_error released;
    if (onelock_release(call->lock, &released) == ONELOCK_LOST && call->options.every_ms &&
        call->result->ran) {
        status = error_copy(&call->error, &released);
    }
    call->lock = NULL;
    call->single_try = false;
    bool lost_early = status == ONELOCK_LOST && !call->result->ran;
    bool closed = call->abandoned || call->store->close_deadline != NEVER;
    bool waits_again = (lost_early || only_tried) && !closed && clock_now() < call->wait_ends;
    call->next = waits_again ? call_await_lock : NULL;
    if (only_tried && call->store->close_deadline != NEVER && clock_now() < call->wait_ends) {
        describe_cancellation(true, &call->error);
        status = ONELOCK_CANCELLED;
    }
    /* "Lost" would tell the caller that the work has run. */
    call->error.status = !lost_early ? status : closed ? ONELOCK_CANCELLED : ONELOCK_UNAVAILABLE;
}

void call_start(once_call *call)
{
    if (!set_snapshot(call, group_read(call, false))) {
        return;
    }
    const snapshot *first = call->snapshot;
    bool waits_out_outage = first->failure.status == ONELOCK_UNAVAILABLE && clock_now() < call->wait_ends;
    if (first->failure.status != ONELOCK_OK && !waits_out_outage) {
        call_release_and_finish(call, error_copy(&call->error, &first->failure));
    } else if (is_final(call, &first->record)) {
        replay(call);
    } else {
        /* The record is another request's. A single try shows whether that is still running, which is a
         * mismatch, or has died. */
        call->single_try = is_of_other_request(call, &first->record);
        call->next = call_await_lock;
    }
}
