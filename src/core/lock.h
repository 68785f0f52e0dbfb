/* A lock's handle: one stake for each key of the call that made it. */
#ifndef ONELOCK_CORE_LOCK_H
#define ONELOCK_CORE_LOCK_H

#include "core/claim.h"

/* Tells the callback and the event hook of a loss: once, after the grant, and never after the release. */
typedef struct watch {
    onelock_lock *lock;
    onelock_lost_fn on_lost;
    void *on_lost_data;
    task task;
    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t quiet;
    pthread_t teller;
    unsigned
        users; /* of the handle's memory: its owner, the task, and a completion that is being delivered */
    bool armed;
    bool posted;
    bool telling;
    bool told;
    bool silenced;
} watch;

struct onelock_lock {
    onelock_store *store;
    watch *watch;      /* NULL if nobody listens */
    const char **keys; /* its own copy; NULL if nothing needs them after the call */
    nanos began;       /* these two are kept only for the event hook */
    nanos granted;
    size_t count;
    stake stakes[]; /* in the caller's order */
};

/* Pins the store. NULL when out of memory. */
onelock_lock *lock_new(onelock_store *store, const char *const *keys, size_t count,
                       const onelock_options *options, bool keep_keys);

/* Ends one use of the handle. The last frees it, and may free the store. */
void lock_drop(onelock_lock *lock);

/* Sets `why` to ONELOCK_LOST and its cause, or to ONELOCK_OK. */
onelock_status lock_explain_loss(const onelock_lock *lock, onelock_error *why);

/* For a lock that a forked child has inherited. */
onelock_status lock_refuse_inherited(onelock_error *error);

/* Queues the task that goes on with an asynchronous call. With several keys, that must not wait behind the
 * application's callbacks, because the call holds some of them meanwhile. With one key, the task runs among
 * those callbacks, which saves a thread switch. */
void lock_queue_step(const onelock_lock *lock, task *task);

/* From such a task, once the call has its result: runs task->run among the callbacks. */
void lock_complete(const onelock_lock *lock, task *task);

/* ---- watch.c: but for watch_notice_loss, these need a lock that has a watch ---- */

void watch_init(watch *watch, onelock_lock *lock, const onelock_options *options);

/* Adds a use of the handle, for lock_drop to end. */
void watch_retain(onelock_lock *lock);

/* Ends a use. True if it was the last. */
bool watch_release(onelock_lock *lock);

/* The caller has its lock, so losses count from here on. */
void watch_arm(onelock_lock *lock);
void watch_notice_loss(onelock_lock *lock);

/* Waits for a callback on another thread, and allows no more. True if the loss has been told. */
bool watch_silence(onelock_lock *lock);

#endif
