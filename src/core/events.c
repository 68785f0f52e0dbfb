#include "core/events.h"

#include "base/thread.h"
#include "core/lock.h"
#include "core/store.h"

void events_report(const onelock_lock *lock, onelock_event_kind kind, const onelock_error *result)
{
    onelock_store *store = lock->store;
    use_mark use;
    if (!store->on_event || !use_begin(&store->hook_users, &use)) {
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
        .token = lock->granted ? lock->refs[0].token : 0,
        .wait_us = (granted - lock->began) / MICROSECOND,
        .hold_us = kind == ONELOCK_EVENT_GRANTED ? 0 : (now - granted) / MICROSECOND,
    };
    store->on_event(&event, store->on_event_data);
    use_end(&use);
}

static void report_outage(task *task)
{
    onelock_store *store = CONTAINER_OF(task, onelock_store, outage.task);
    onelock_error cause = store->outage.cause;
    store->outage.delivering = false;
    onelock_event event = {
        .kind = ONELOCK_EVENT_OUTAGE, .status = cause.status, .message = cause.message, .key = ""};
    store->on_event(&event, store->on_event_data);
}

void events_detect_outage(onelock_store *store, const onelock_error *result)
{
    outage *outage = &store->outage;
    bool ongoing = result->status == ONELOCK_UNAVAILABLE;
    if (outage->ongoing == ongoing || atomic_exchange(&outage->ongoing, ongoing) == ongoing) {
        return;
    }
    if (ongoing && store->on_event && !atomic_exchange(&outage->delivering, true)) {
        outage->cause = *result;
        outage->task.run = report_outage;
        thread_pool_submit(&store->callbacks, CALLBACK_OTHER, &outage->task);
    }
}
