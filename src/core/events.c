#include "core/events.h"

#include "base/thread.h"
#include "core/lock.h"
#include "core/store.h"

void events_report(const onelock_lock *lock, onelock_event_kind kind, const onelock_error *result)
{
    onelock_store *store = lock->store;
    gate_pass pass;
    if (!store->on_event || !gate_enter(&store->hook_gate, &pass)) {
        return;
    }
    nanos now = clock_now();
    nanos granted = lock->granted ? lock->granted : now;
    onelock_event event = {
        .kind = kind,
        .status = result->status,
        .message = result->message,
        .key = lock->keys[0],
        .keys = lock->keys,
        .key_count = lock->count,
        .token = lock->granted ? lock->stakes[0].token : 0,
        .wait_us = (granted - lock->began) / MICROSECOND,
        .hold_us = kind == ONELOCK_EVENT_GRANTED ? 0 : (now - granted) / MICROSECOND,
    };
    store->on_event(&event, store->on_event_data);
    gate_leave(&pass);
}

static void tell_outage(task *task)
{
    onelock_store *store = CONTAINER_OF(task, onelock_store, outage.task);
    onelock_error cause = store->outage.cause;
    store->outage.telling = false;
    onelock_event event = {
        .kind = ONELOCK_EVENT_OUTAGE, .status = cause.status, .message = cause.message, .key = ""};
    store->on_event(&event, store->on_event_data);
}

void events_store_answered(onelock_store *store, const onelock_error *result)
{
    outage *outage = &store->outage;
    bool away = result->status == ONELOCK_UNAVAILABLE;
    if (outage->away == away || atomic_exchange(&outage->away, away) == away) {
        return;
    }
    if (away && store->on_event && !atomic_exchange(&outage->telling, true)) {
        outage->cause = *result;
        outage->task.run = tell_outage;
        thread_pool_submit(&store->callbacks, CALLBACK_OTHER, &outage->task);
    }
}
