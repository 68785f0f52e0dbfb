#include "core/events.h"

#include "base/thread.h"
#include "core/lock.h"
#include "core/store.h"

#include <stdlib.h>
#include <string.h>

static void run_hook(onelock_store *store, const onelock_event *event)
{
    use_mark use;
    if (store->on_event && use_begin(&store->hook_users, &use)) {
        store->on_event(event, store->on_event_data);
        use_end(&use);
    }
}

void events_report(const onelock_lock *lock, onelock_event_kind kind, const onelock_error *result)
{
    if (!lock->store->on_event) {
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
    run_hook(lock->store, &event);
}

void events_report_replay(onelock_store *store, const char *key, nanos began)
{
    if (store->on_event) {
        run_hook(store, &(onelock_event){ONELOCK_EVENT_REPLAYED, .message = "", .key = key, .keys = &key,
                                         .key_count = 1, .wait_us = (clock_now() - began) / MICROSECOND});
    }
}

typedef struct failed_renewal {
    task task;
    onelock_store *store;
    onelock_error cause;
    uint64_t token;
    char key[];
} failed_renewal;

static void report_failed_renewal(task *task)
{
    failed_renewal *failed = CONTAINER_OF(task, failed_renewal, task);
    const char *key = failed->key;
    onelock_event event = {
        ONELOCK_EVENT_RENEWAL_FAILED, failed->cause.status, failed->cause.message, key, &key, .key_count = 1,
        .token = failed->token};
    run_hook(failed->store, &event);
    free(failed);
}

void events_post_failed_renewal(onelock_store *store, const char *key, uint64_t token,
                                const onelock_error *cause)
{
    failed_renewal *failed = store->on_event ? malloc(sizeof *failed + strlen(key) + 1) : NULL;
    if (!failed) {
        return;
    }
    *failed = (failed_renewal){{.run = report_failed_renewal}, store, *cause, token};
    memcpy(failed->key, key, strlen(key) + 1);
    if (!thread_pool_submit(&store->callbacks, CALLBACK_OTHER, &failed->task)) {
        free(failed);
    }
}

/* Returns the next kind of event that the hook has not had yet, or 0. */
static onelock_event_kind next_outage_event(outage *outage, onelock_error *cause)
{
    onelock_event_kind kind = 0;
    error_clear(cause);
    pthread_mutex_lock(&outage->mutex);
    if (outage->hook_awaits_end && (!outage->ongoing || outage->has_unreported)) {
        kind = ONELOCK_EVENT_RECOVERED;
        outage->hook_awaits_end = false;
    } else if (outage->has_unreported) {
        kind = ONELOCK_EVENT_OUTAGE;
        *cause = outage->cause;
        outage->has_unreported = false;
        outage->hook_awaits_end = true;
    }
    outage->task_queued = kind != 0;
    pthread_mutex_unlock(&outage->mutex);
    return kind;
}

static void report_outages(task *task)
{
    onelock_store *store = CONTAINER_OF(task, onelock_store, outage.task);
    onelock_error cause;
    store_retain(store); /* the hook may close it */
    for (onelock_event_kind kind; (kind = next_outage_event(&store->outage, &cause));) {
        run_hook(store, &(onelock_event){kind, cause.status, cause.message, .key = ""});
    }
    store_release(store);
}

void events_detect_outage(onelock_store *store, const onelock_error *result)
{
    outage *outage = &store->outage;
    bool ongoing = result->status == ONELOCK_UNAVAILABLE;
    if (outage->ongoing == ongoing || atomic_exchange(&outage->ongoing, ongoing) == ongoing ||
        !store->on_event) {
        return;
    }
    pthread_mutex_lock(&outage->mutex);
    if (ongoing) {
        outage->cause = *result;
        outage->has_unreported = true;
    }
    if (!outage->task_queued) {
        outage->task.run = report_outages;
        outage->task_queued = thread_pool_submit(&store->callbacks, CALLBACK_OTHER, &outage->task);
    }
    pthread_mutex_unlock(&outage->mutex);
}
