/* Cancelling waits from another thread. */
#ifndef ONELOCK_CORE_CANCELLER_H
#define ONELOCK_CORE_CANCELLER_H

#include "core/claim.h"

struct onelock_canceller {
    atomic_bool cancelled;
    pthread_mutex_t mutex; /* guards the rest */
    bool freed;            /* by its owner; the last waiter to leave then frees the memory */
    bool has_sleeper;
    pthread_cond_t wake; /* for canceller_sleep */
    LIST_HEAD(, waiter) waiters;
    LIST_HEAD(, onelock_canceller) children;
    LIST_ENTRY(onelock_canceller) in_parent; /* guarded by its parent's mutex */
};

static inline bool canceller_is_cancelled(const onelock_canceller *canceller)
{
    return canceller && canceller->cancelled;
}

/* Makes a canceller of the library's own, which is cancelled whenever `parent` is. `parent` may be NULL. */
void canceller_init_child(onelock_canceller *child, onelock_canceller *parent);
void canceller_destroy_child(onelock_canceller *child, onelock_canceller *parent);

/* Sleeps until the deadline, or returns ONELOCK_CANCELLED after a cancellation or the store's close. It is
 * for one thread, and a canceller of the library's own. */
onelock_status canceller_sleep(onelock_canceller *canceller, const onelock_store *store, nanos deadline,
                               onelock_error *error);

/* Prepares a waiter for one call. `resume` and `canceller` may be NULL. No shard may be locked. */
void waiter_begin(waiter *waiter, resume_fn *resume, onelock_canceller *canceller);

/* From here on the canceller has no effect on the waiter. No shard may be locked. */
void waiter_leave_canceller(waiter *waiter);

/* Ends the wait on its claim, whose shard is locked. */
void waiter_cancel(waiter *waiter, nanos now);

void describe_cancellation(bool by_close, onelock_error *error);

#endif
