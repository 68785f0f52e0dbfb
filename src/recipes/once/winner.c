/* What the call that holds the lock writes. */
#include "base/error.h"
#include "base/thread.h"
#include "core/store.h"
#include "recipes/once/call.h"

#include <stdlib.h>
#include <string.h>

static record record_for(const once_call *call, record_state state)
{
    const char *fingerprint = call->options.fingerprint;
    nanos keep = from_ms(call->options.keep_ms);
    return (record){state, keep, keep, fingerprint,
                    .fingerprint_length = fingerprint ? strlen(fingerprint) : 0};
}

static patience one_timeout(const once_call *call)
{
    nanos deadline = clock_now() + call->store->timing.timeout;
    return (patience){deadline, deadline, NULL};
}

static onelock_status write_record(const once_call *call, const onelock_lock *lock, const record *record,
                                   patience patience, onelock_error *error)
{
    driver_record stored = {0};
    onelock_status status = record ? record_encode(record, &stored, error) : ONELOCK_OK;
    stored.durable = call->options.at_most_once;
    if (status == ONELOCK_OK) {
        status = record_put(lock, &stored, patience, error);
    }
    free(stored.bytes);
    return status;
}

onelock_status call_finish(once_call *call, const onelock_lock *lock)
{
    record done = record_for(call, call->result->dropped ? RECORD_NOT_KEPT : RECORD_DONE);
    done.result = call->result->bytes;
    done.size = call->result->size;
    reading *answer = reading_new();
    onelock_status status =
        answer ? record_encode(&done, &answer->stored, &call->error) : error_no_memory(&call->error);
    if (status == ONELOCK_OK) {
        answer->stored.durable = call->options.at_most_once;
        status = record_put(lock, &answer->stored, one_timeout(call), &call->error);
    }
    if (status == ONELOCK_OK) {
        record_decode(&answer->stored, &answer->record, NULL);
        flight_answer(call, answer);
    }
    reading_drop(answer);
    return status;
}

void call_mark_unknown(once_call *call, const onelock_lock *lock, const record *at_risk)
{
    record unknown = *at_risk;
    unknown.state = RECORD_UNKNOWN;
    unknown.left = earlier(at_risk->left, at_risk->keep);
    write_record(call, lock, &unknown, one_timeout(call), NULL);
}

/* Keeps an at-most-once run's record alive, however long the work takes. */
typedef struct marker {
    const once_call *call;
    const onelock_lock *lock;
    record record;
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t wake;
    bool stopping;
} marker;

static void *refresh_marker(void *argument)
{
    marker *marker = argument;
    nanos interval = marker->call->store->timing.lease / 2;
    pthread_mutex_lock(&marker->mutex);
    for (nanos next = clock_now() + interval; !marker->stopping;) {
        if (!wait_until(&marker->wake, &marker->mutex, next)) {
            next = clock_now() + interval;
            write_record(marker->call, marker->lock, &marker->record, one_timeout(marker->call), NULL);
        }
    }
    pthread_mutex_unlock(&marker->mutex);
    return NULL;
}

static void stop_refreshing(marker *marker)
{
    pthread_mutex_lock(&marker->mutex);
    marker->stopping = true;
    pthread_cond_signal(&marker->wake);
    pthread_mutex_unlock(&marker->mutex);
    pthread_join(marker->thread, NULL);
}

static record first_record(const once_call *call)
{
    const onelock_once_options *options = &call->options;
    record first = record_for(call, options->at_most_once ? RECORD_AT_RISK : RECORD_RUNNING);
    /* The lock outlasts a dead winner by up to a lease, and a refresh may be half a lease old. */
    first.left += 2 * call->store->timing.lease;
    if (options->every_ms) {
        first.state = RECORD_DONE;
        first.keep = first.left = from_ms(options->keep_ms);
    }
    return first;
}

onelock_status call_run(once_call *call, const onelock_lock *lock)
{
    const onelock_once_options *options = &call->options;
    marker marker = {call, lock, first_record(call), .mutex = PTHREAD_MUTEX_INITIALIZER,
                     .wake = PTHREAD_COND_INITIALIZER};
    bool marked = options->at_most_once || options->fingerprint || options->every_ms;
    patience patience = {call->wait_ends, after(call->wait_ends, call->store->timing.timeout),
                         &call->canceller};
    onelock_status status =
        marked ? write_record(call, lock, &marker.record, patience, &call->error) : ONELOCK_OK;
    int failure = status == ONELOCK_OK && options->at_most_once
                      ? thread_start(&marker.thread, "onelock-once", refresh_marker, &marker)
                      : 0;
    if (failure) {
        status = error_system(&call->error, failure, "cannot start a thread");
    }
    if (status != ONELOCK_OK) {
        /* It may have been written all the same, and would keep work that never began from running. */
        write_record(call, lock, NULL, (struct patience){.deadline = clock_now() + TIDY_PATIENCE}, NULL);
        return status;
    }

    flight_mark_running(call, true);
    bool succeeded = call->work(lock, call->result, call->data);
    call->result->ran = true;
    flight_mark_running(call, false);
    if (options->at_most_once) {
        stop_refreshing(&marker);
    }
    if (succeeded) {
        return options->every_ms ? ONELOCK_OK : call_finish(call, lock);
    }
    if (marked && !options->every_ms) {
        status = write_record(call, lock, NULL, one_timeout(call), &call->error);
    }
    return status != ONELOCK_OK
               ? status
               : error_set(&call->error, ONELOCK_FAILED, "the work for " KEY_FORMAT " failed", call->key);
}
