/* A duplicate's wait. */
#include "base/error.h"
#include "base/thread.h"
#include "core/store.h"
#include "recipes/once/call.h"

void call_probe(once_call *call, stage *then)
{
    call_request_step(call, call->probes ? ONELOCK_STEP_PROBE : ONELOCK_STEP_END, then);
}

static void wake_call(waiter *waiter)
{
    once_call *call = CONTAINER_OF(waiter, once_call, acquisition.waiter);
    pthread_mutex_lock(&call->wake_mutex);
    call->woken = true;
    pthread_cond_signal(&call->wake);
    if (call->on_wake) {
        call->on_wake(call->on_wake_data);
    }
    pthread_mutex_unlock(&call->wake_mutex);
}

void call_sleep(once_call *call)
{
    pthread_mutex_lock(&call->wake_mutex);
    while (!call->woken && wait_until(&call->wake, &call->wake_mutex, call->next_probe)) {
    }
    pthread_mutex_unlock(&call->wake_mutex);
}

/* True once the wait for the lock has ended. */
static bool advance_wait(once_call *call)
{
    pthread_mutex_lock(&call->wake_mutex);
    bool woken = call->woken;
    call->woken = false;
    pthread_mutex_unlock(&call->wake_mutex);
    if (!woken || !acquisition_continue(&call->acquisition)) {
        return false;
    }
    call->lock = acquisition_end(&call->acquisition);
    error_copy(&call->acquire_error, &call->acquisition.result);
    if (call->lock && call->lock->notice) {
        loss_notice_enable(call->lock);
    }
    return true;
}

static int64_t ms_until(nanos time)
{
    return time == NEVER ? ONELOCK_FOREVER : (later(time - clock_now(), 0) + MILLISECOND - 1) / MILLISECOND;
}

static void plan_probe(once_call *call, bool wanted)
{
    call->next_probe = wanted ? after(clock_now(), from_ms(call->options.probe_interval_ms)) : NEVER;
}

static void keep_waiting(once_call *call);

static void after_probe(once_call *call)
{
    call->found = call->step.outcome == ONELOCK_DONE;
    if (call->found) {
        onelock_cancel(&call->canceller);
    }
    plan_probe(call, !call->found && ++call->probes_made != call->options.probe_tries);
    keep_waiting(call);
}

static void keep_waiting(once_call *call)
{
    if (advance_wait(call)) {
        call->next = call_after_wait;
    } else if (clock_now() >= call->next_probe) {
        call_probe(call, after_probe);
    } else {
        call_request_step(call, ONELOCK_STEP_WAIT, keep_waiting);
        call->step.wait_ms = ms_until(call->next_probe);
    }
}

void call_await_lock(once_call *call)
{
    const onelock_options *params =
        ONELOCK_OPTIONS(.wait_ms = call->single_try ? 0 : ms_until(call->wait_ends),
                        .max_hold_ms = call->options.max_hold_ms, .label = call->options.label,
                        .canceller = &call->canceller);
    bool probes = call->probes && params->wait_ms != 0;
    call->next = call_after_wait;
    if (!probes && !call->on_wake) {
        onelock_acquire(call->store, call->key, params, &call->lock, &call->acquire_error);
        return;
    }
    call->woken = true;
    call->probes_made = 0;
    plan_probe(call, probes);
    if (acquisition_begin(&call->acquisition, call->store, &call->key, 1, params, wake_call,
                          &call->acquire_error) == ONELOCK_OK) {
        call->next = keep_waiting;
    }
}
