/* The calls that acquire: blocking, and for event loops. */
#include "base/error.h"
#include "base/thread.h"
#include "core/acquisition.h"
#include "core/arguments.h"
#include "core/store.h"

#include <stdlib.h>
#include <string.h>

static onelock_status check_call(const onelock_store *store, const char *const *keys, size_t count,
                                 const onelock_options *given, onelock_options *options, onelock_error *error)
{
    onelock_status status = store_check(store, error);
    if (status == ONELOCK_OK) {
        status = check_keys(keys, count, error);
    }
    return status == ONELOCK_OK ? read_options(given, options, error) : status;
}

onelock_status onelock_acquire_all(onelock_store *store, const char *const *keys, size_t count,
                                   const onelock_options *options, onelock_lock **lock, onelock_error *error)
{
    if (!lock) {
        return error_set(error, ONELOCK_INVALID, "the `lock` argument is NULL");
    }
    *lock = NULL;
    onelock_options known;
    acquisition acquisition;
    onelock_status status = check_call(store, keys, count, options, &known, error);
    if (status == ONELOCK_OK) {
        status = acquisition_begin(&acquisition, store, keys, count, &known, NULL, error);
    }
    if (status != ONELOCK_OK) {
        return status;
    }
    acquisition_continue(&acquisition);
    onelock_lock *granted = acquisition_end(&acquisition);
    *lock = granted;
    if (granted && granted->notice) {
        loss_notice_enable(granted);
    }
    return error_copy(error, &acquisition.result);
}

onelock_status onelock_acquire(onelock_store *store, const char *key, const onelock_options *options,
                               onelock_lock **lock, onelock_error *error)
{
    return onelock_acquire_all(store, &key, 1, options, lock, error);
}

typedef struct pending_acquire {
    task task;
    onelock_done_fn done;
    void *data;
    acquisition acquisition;
    char label[ONELOCK_LABEL_MAX + 1];
    char owner[ONELOCK_LABEL_MAX + 1];
} pending_acquire;

static void complete_acquire(task *task)
{
    pending_acquire *pending = CONTAINER_OF(task, pending_acquire, task);
    onelock_lock *lock = acquisition_end(&pending->acquisition);
    /* A loss is reported only after this callback, which may have released the lock by then. */
    bool has_listener = lock && lock->notice;
    if (has_listener) {
        loss_notice_retain(lock);
    }
    pending->done(lock, &pending->acquisition.result, pending->data);
    if (has_listener) {
        loss_notice_enable(lock);
        lock_unref(lock);
    }
    free(pending);
}

static void continue_acquire(task *task)
{
    acquisition *acquisition = &CONTAINER_OF(task, pending_acquire, task)->acquisition;
    if (acquisition_continue(acquisition)) {
        task->run = complete_acquire;
        lock_complete(acquisition->lock, task);
    }
}

static void resume_acquire(waiter *waiter)
{
    pending_acquire *pending = CONTAINER_OF(waiter, pending_acquire, acquisition.waiter);
    lock_queue_step(pending->acquisition.lock, &pending->task);
}

static const char *keep_text(char *place, const char *text)
{
    return text ? memcpy(place, text, strlen(text) + 1) : NULL;
}

onelock_status onelock_acquire_async(onelock_store *store, const char *const *keys, size_t count,
                                     const onelock_options *options, onelock_done_fn done, void *data,
                                     onelock_error *error)
{
    onelock_options known;
    onelock_status status = check_call(store, keys, count, options, &known, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    if (!done) {
        return error_set(error, ONELOCK_INVALID, "the `done` argument is NULL");
    }
    status = store_reserve_thread(&store->callbacks, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    pending_acquire *pending = malloc(sizeof *pending);
    if (!pending) {
        return error_no_memory(error);
    }
    pending->task.run = continue_acquire;
    pending->done = done;
    pending->data = data;
    known.label = keep_text(pending->label, known.label);
    known.owner = keep_text(pending->owner, known.owner);
    status = acquisition_begin(&pending->acquisition, store, keys, count, &known, resume_acquire, error);
    if (status != ONELOCK_OK) {
        free(pending);
        return status;
    }
    /* Cleared first: from here on the callback may run, and free the memory that `error` points to. */
    error_clear(error);
    if (acquisition_continue(&pending->acquisition)) {
        pending->task.run = complete_acquire;
        store_run_callback(store, &pending->task);
    }
    return ONELOCK_OK;
}
