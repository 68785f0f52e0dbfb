#include "core/acquisition.h"

#include "base/error.h"
#include "core/canceller.h"
#include "core/events.h"
#include "core/store.h"

#include <stdlib.h>
#include <string.h>

/* A pthread_t is reused after its thread ends, and the next thread would inherit its holds. */
static uint64_t this_thread(void)
{
    static _Atomic uint64_t threads_seen;
    static _Thread_local uint64_t number;
    if (!number) {
        number = ++threads_seen;
    }
    return number;
}

static int compare_keys(const void *a, const void *b, void *acquisition)
{
    const char *const *keys = ((const struct acquisition *)acquisition)->keys;
    return strcmp(keys[*(const uint16_t *)a], keys[*(const uint16_t *)b]);
}

/* Every caller, in every version, takes keys in the order of their bytes: that is what rules out a deadlock.
 */
static bool sort_keys(acquisition *acquisition, size_t count)
{
    acquisition->order = malloc(count * sizeof *acquisition->order);
    if (!acquisition->order) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        acquisition->order[i] = (uint16_t)i;
    }
    qsort_r(acquisition->order, count, sizeof *acquisition->order, compare_keys, acquisition);
    return true;
}

static size_t index_at(const acquisition *acquisition, size_t position)
{
    return acquisition->order ? acquisition->order[position] : 0;
}

onelock_status acquisition_begin(acquisition *acquisition, onelock_store *store, const char *const *keys,
                                 size_t count, const onelock_options *options, resume_fn *resume,
                                 onelock_error *error)
{
    if ((options->shared || options->permits) && !(store->features & ONELOCK_SHARES)) {
        return error_set(error, ONELOCK_UNSUPPORTED, "%s has no shared locks or permits%s", store->name,
                         store->driver->sql_admin ? ": add method=table to the URL" : "");
    }
    onelock_lock *lock = lock_new(store, keys, count, options, resume || store->on_event);
    if (!lock) {
        return error_no_memory(error);
    }
    onelock_status status = store->in_memory ? ONELOCK_OK : store_reserve_thread(&store->requests, error);
    if (status == ONELOCK_OK && lock->notice) {
        status = store_reserve_thread(&store->callbacks, error);
    }
    if (status != ONELOCK_OK) {
        lock_unref(lock);
        return status;
    }
    acquisition->lock = lock;
    acquisition->keys = lock->keys ? lock->keys : keys;
    acquisition->order = NULL;
    if (count > 1 && !sort_keys(acquisition, count)) {
        lock_unref(lock);
        return error_no_memory(error);
    }
    lock->began = store->on_event ? clock_now() : 0;
    acquisition->begun = 0;
    acquisition->rolling_back = false;
    hold_kind kind = options->shared ? HOLD_SHARED : HOLD_EXCLUSIVE;
    acquisition->params = (acquire_params){
        .label = options->label,
        .owner = options->owner,
        .thread = this_thread(),
        .reentrant = options->reentrant,
        .mode = {options->permits ? HOLD_PERMIT : kind, options->permits},
        .wait = options->wait_ms == ONELOCK_FOREVER ? NEVER : from_ms(options->wait_ms),
        .began = lock->began,
        .keep_waiting = options->keep_waiting,
        .keep_waiting_data = options->keep_waiting_data,
    };
    acquisition->min_hold = from_ms(options->min_hold_ms);
    acquisition->max_hold = from_ms(options->max_hold_ms);
    error_clear(&acquisition->result);
    waiter_begin(&acquisition->waiter, resume, options->canceller);
    return ONELOCK_OK;
}

static bool take_next(acquisition *acquisition)
{
    key_ref *refs = acquisition->lock->refs;
    size_t position = acquisition->begun++;
    size_t index = index_at(acquisition, position);
    if (position > 0) {
        size_t previous = index_at(acquisition, position - 1);
        if (strcmp(acquisition->keys[previous], acquisition->keys[index]) == 0) {
            key_ref_copy(&refs[index], &refs[previous]);
            return true;
        }
    }
    return key_ref_acquire(&refs[index], acquisition->keys[index], &acquisition->params,
                           &acquisition->waiter);
}

/* `failure` is NULL to start again. */
static void roll_back(acquisition *acquisition, const onelock_error *failure)
{
    const intervals *intervals = &acquisition->lock->store->intervals;
    acquisition->rolling_back = true;
    nanos now = clock_now();
    acquisition->give_up =
        earlier(after(wait_deadline(&acquisition->params), intervals->timeout), now + intervals->timeout);
    if (failure) {
        error_copy(&acquisition->result, failure);
        waiter_leave_canceller(&acquisition->waiter);
    }
    if (failure && failure->status == ONELOCK_CANCELLED) {
        acquisition->give_up = earlier(acquisition->give_up, now + CLEANUP_TIMEOUT);
    }
}

/* An early key may have been lost during the wait for a later one. */
static void roll_back_if_lost(acquisition *acquisition)
{
    onelock_error why;
    if (onelock_held(acquisition->lock) || lock_describe_loss(acquisition->lock, &why) == ONELOCK_OK) {
        return;
    }
    why.status = ONELOCK_UNAVAILABLE;
    nanos last_moment =
        after(wait_deadline(&acquisition->params), acquisition->lock->store->intervals.timeout / 2);
    roll_back(acquisition, clock_now() < last_moment ? NULL : &why);
}

bool acquisition_continue(acquisition *acquisition)
{
    onelock_lock *lock = acquisition->lock;
    waiter *waiter = &acquisition->waiter;
    for (;;) {
        if (acquisition->rolling_back && acquisition->begun > 0) {
            key_ref *ref = &lock->refs[index_at(acquisition, --acquisition->begun)];
            if (ref->claim && !key_ref_release(ref, &acquisition->give_up, waiter)) {
                return false;
            }
        } else if (acquisition->rolling_back) {
            if (acquisition->result.status != ONELOCK_OK) {
                return true;
            }
            acquisition->rolling_back = false;
            error_clear(&waiter->result);
        } else if (waiter->result.status != ONELOCK_OK) {
            roll_back(acquisition, &waiter->result);
        } else if (acquisition->begun < lock->count) {
            if (!take_next(acquisition)) {
                return false;
            }
        } else {
            if (lock->count > 1) {
                roll_back_if_lost(acquisition);
            }
            if (!acquisition->rolling_back) {
                return true;
            }
        }
    }
}

onelock_lock *acquisition_end(acquisition *acquisition)
{
    onelock_lock *lock = acquisition->lock;
    const onelock_error *result = &acquisition->result;
    waiter_leave_canceller(&acquisition->waiter);
    if (acquisition->order) {
        free(acquisition->order);
    }
    if (result->status != ONELOCK_OK) {
        events_report(lock, result->status == ONELOCK_BUSY ? ONELOCK_EVENT_BUSY : ONELOCK_EVENT_FAILED,
                      result);
        lock_unref(lock);
        return NULL;
    }
    if (acquisition->min_hold || acquisition->max_hold || lock->store->on_event) {
        lock->granted = clock_now();
        for (size_t i = 0; acquisition->min_hold && i < lock->count; i++) {
            key_ref_keep_until(&lock->refs[i], lock->granted + acquisition->min_hold);
        }
        for (size_t i = 0; acquisition->max_hold && i < lock->count; i++) {
            key_ref_set_limit(&lock->refs[i], after(lock->granted, acquisition->max_hold));
        }
        events_report(lock, ONELOCK_EVENT_GRANTED, result);
    }
    return lock;
}
