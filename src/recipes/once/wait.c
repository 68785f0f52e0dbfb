/* A duplicate's wait. */
#include "base/error.h"
#include "base/thread.h"
#include "core/store.h"
#include "recipes/once/call.h"

onelock_finding call_probe(once_call *call)
{
    onelock_finding finding =
        call->options.probe ? call->options.probe(call->result, call->data) : ONELOCK_NOT_DONE;
    if (finding != ONELOCK_DONE) {
        result_clear(call->result);
    }
    return finding;
}

static void on_acquired(onelock_lock *lock, const onelock_error *result, void *data)
{
    once_call *call = data;
    pthread_mutex_t *mutex = &call->store->flights_mutex;
    pthread_mutex_lock(mutex);
    call->lock = lock;
    error_copy(&call->refusal, result);
    call->acquired = true;
    pthread_cond_signal(&call->wake);
    pthread_mutex_unlock(mutex);
}

/* The lock is waited for in the background, so that the probe runs on the caller's thread. */
static onelock_lock *await_probing(once_call *call, const onelock_options *terms, bool *found)
{
    call->acquired = false;
    onelock_error refusal;
    if (onelock_acquire_async(call->store, &call->key, 1, terms, on_acquired, call, &refusal) != ONELOCK_OK) {
        call->refusal = refusal;
        return NULL;
    }
    pthread_mutex_t *mutex = &call->store->flights_mutex;
    nanos interval = from_ms(call->options.probe_interval_ms);
    nanos next = after(clock_now(), interval);
    int64_t tries = 0;
    pthread_mutex_lock(mutex);
    while (!call->acquired) {
        if (wait_until(&call->wake, mutex, next)) {
            continue;
        }
        pthread_mutex_unlock(mutex);
        *found = call_probe(call) == ONELOCK_DONE;
        if (*found) {
            onelock_cancel(&call->canceller);
        }
        next = *found || ++tries == call->options.probe_tries ? NEVER : after(clock_now(), interval);
        pthread_mutex_lock(mutex);
    }
    pthread_mutex_unlock(mutex);
    if (*found) {
        onelock_release(call->lock, NULL);
    }
    return *found ? NULL : call->lock;
}

onelock_lock *call_await_lock(once_call *call, nanos until, bool *found)
{
    nanos left = later(until - clock_now(), 0);
    const onelock_options *terms =
        ONELOCK_OPTIONS(.wait_ms = until == NEVER ? ONELOCK_FOREVER : (left + MILLISECOND - 1) / MILLISECOND,
                        .max_hold_ms = call->options.max_hold_ms, .label = call->options.label,
                        .canceller = &call->canceller);
    *found = false;
    if (call->options.probe && left > 0) {
        return await_probing(call, terms, found);
    }
    onelock_lock *lock;
    onelock_acquire(call->store, call->key, terms, &lock, &call->refusal);
    return lock;
}
