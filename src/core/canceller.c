#include "core/canceller.h"

#include "base/error.h"
#include "base/thread.h"
#include "core/handover.h"
#include "core/store.h"

#include <stdlib.h>

#define CLOSE_CHECK_INTERVAL (500 * MILLISECOND)

onelock_status onelock_canceller_new(onelock_canceller **canceller, onelock_error *error)
{
    if (!canceller) {
        return error_set(error, ONELOCK_INVALID, "the `canceller` argument is NULL");
    }
    *canceller = calloc(1, sizeof **canceller);
    if (!*canceller) {
        return error_no_memory(error);
    }
    pthread_mutex_init(&(*canceller)->mutex, NULL);
    return error_clear(error);
}

static void unlock_and_free_if_unused(onelock_canceller *canceller)
{
    bool unused = canceller->freed && LIST_EMPTY(&canceller->waiters) && LIST_EMPTY(&canceller->children);
    pthread_mutex_unlock(&canceller->mutex);
    if (unused) {
        free(canceller);
    }
}

void onelock_canceller_free(onelock_canceller *canceller)
{
    if (canceller) {
        pthread_mutex_lock(&canceller->mutex);
        canceller->freed = true;
        unlock_and_free_if_unused(canceller);
    }
}

void canceller_init_child(onelock_canceller *child, onelock_canceller *parent)
{
    *child = (onelock_canceller){.mutex = PTHREAD_MUTEX_INITIALIZER, .wake = new_condition()};
    if (parent) {
        pthread_mutex_lock(&parent->mutex);
        child->cancelled = canceller_is_cancelled(parent);
        LIST_INSERT_HEAD(&parent->children, child, in_parent);
        pthread_mutex_unlock(&parent->mutex);
    }
}

void canceller_destroy_child(onelock_canceller *child, onelock_canceller *parent)
{
    if (parent) {
        pthread_mutex_lock(&parent->mutex);
        LIST_REMOVE(child, in_parent);
        unlock_and_free_if_unused(parent);
    }
    pthread_mutex_destroy(&child->mutex);
}

void waiter_begin(waiter *waiter, resume_fn *resume, onelock_canceller *canceller)
{
    waiter->claim = NULL;
    atomic_init(&waiter->shard, NULL);
    waiter->canceller = canceller;
    waiter->resume = resume;
    waiter->wake = new_condition();
    waiter->reads_from = NULL;
    waiter->in_batch = false;
    waiter->to_send = NULL;
    error_clear(&waiter->result);
    if (canceller) {
        pthread_mutex_lock(&canceller->mutex);
        LIST_INSERT_HEAD(&canceller->waiters, waiter, on_canceller);
        pthread_mutex_unlock(&canceller->mutex);
    }
}

void waiter_leave_canceller(waiter *waiter)
{
    onelock_canceller *canceller = waiter->canceller;
    if (canceller) {
        pthread_mutex_lock(&canceller->mutex);
        LIST_REMOVE(waiter, on_canceller);
        waiter->canceller = NULL;
        unlock_and_free_if_unused(canceller);
    }
}

void describe_cancellation(bool by_close, onelock_error *error)
{
    error_format(error, ONELOCK_CANCELLED, 0,
                 by_close ? "the store handle was closed" : "the wait was cancelled");
}

void waiter_cancel(waiter *waiter, nanos now)
{
    claim *claim = waiter->claim;
    onelock_error why;
    describe_cancellation(claim->shard->closed, &why);
    if (claim->waiter != waiter) {
        handover_answer(waiter, &why);
    } else if (claim->state == CLAIM_RELEASING) {
        claim_complete_wait(claim, &why);
    } else {
        claim_fail_wait(claim, &why, now);
    }
    claim_advance(claim, now);
}

void onelock_cancel(onelock_canceller *canceller)
{
    if (!canceller) {
        return;
    }
    pthread_mutex_lock(&canceller->mutex);
    /* A waiter sets its shard and then reads this flag. So either it sees the flag, or this sees its shard.
     */
    canceller->cancelled = true;
    if (canceller->has_sleeper) {
        pthread_cond_signal(&canceller->wake);
    }
    onelock_canceller *child;
    LIST_FOREACH (child, &canceller->children, in_parent) {
        onelock_cancel(child);
    }
    waiter *waiter;
    LIST_FOREACH (waiter, &canceller->waiters, on_canceller) {
        shard *shard = waiter->shard;
        if (shard && !store_inherited(shard->store)) {
            pthread_mutex_lock(&shard->mutex);
            if (waiter->shard == shard) {
                waiter_cancel(waiter, clock_now());
            }
            pthread_mutex_unlock(&shard->mutex);
        }
    }
    pthread_mutex_unlock(&canceller->mutex);
}

onelock_status canceller_sleep(onelock_canceller *canceller, const onelock_store *store, nanos deadline,
                               onelock_error *error)
{
    pthread_mutex_lock(&canceller->mutex);
    canceller->has_sleeper = true;
    while (!canceller->cancelled && store->close_deadline == NEVER && clock_now() < deadline) {
        wait_until(&canceller->wake, &canceller->mutex,
                   earlier(deadline, clock_now() + CLOSE_CHECK_INTERVAL));
    }
    canceller->has_sleeper = false;
    pthread_mutex_unlock(&canceller->mutex);
    if (canceller->cancelled || store->close_deadline != NEVER) {
        describe_cancellation(store->close_deadline != NEVER, error);
        return ONELOCK_CANCELLED;
    }
    return ONELOCK_OK;
}
