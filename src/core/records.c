#include "core/records.h"

#include "base/error.h"
#include "core/canceller.h"
#include "core/events.h"
#include "core/lock.h"
#include "core/store.h"

#include <stdio.h>

typedef struct errand errand;
struct errand {
    onelock_status (*run)(errand *errand, nanos deadline, onelock_error *failure);
    onelock_store *store;
    const onelock_lock *lock;
    const driver_record *given;
    driver_record *got;
    bool *found;
    char name[NAME_LENGTH_MAX + 1];
};

static onelock_status describe_loss(const onelock_lock *lock, onelock_error *error)
{
    onelock_error why;
    if (lock_explain_loss(lock, &why) == ONELOCK_LOST) {
        return error_copy(error, &why);
    }
    return error_set(error, ONELOCK_LOST, "the lock was lost: the store no longer had it");
}

static onelock_status try_once(errand *errand, nanos deadline, onelock_error *error)
{
    onelock_store *store = errand->store;
    gate_pass pass;
    onelock_status status = store_enter(store, &pass, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    onelock_error result;
    result.status = status =
        errand->run(errand, earlier(deadline, clock_now() + store->timing.timeout), &result);
    if (status != ONELOCK_OK && status != ONELOCK_LOST) {
        store_blame(store, &result, &result);
        error_copy(error, &result);
    }
    events_store_answered(store, &result);
    store_leave(store, &pass);
    return status;
}

static onelock_status persist(errand *errand, const char *key, patience patience, onelock_error *error)
{
    const onelock_store *store = errand->store;
    snprintf(errand->name, sizeof errand->name, "%s%s", store->prefix, key);
    for (nanos pause = 0;;
         pause = earlier(2 * pause + MILLISECOND, earlier(store->timing.retry_cap, 50 * MILLISECOND))) {
        if (errand->lock && !onelock_held(errand->lock)) {
            return describe_loss(errand->lock, error);
        }
        onelock_status status = try_once(errand, patience.deadline, error);
        if (status == ONELOCK_LOST && errand->lock) {
            return describe_loss(errand->lock, error);
        }
        /* The first retry is always made: the usual cause is a connection that had gone stale. */
        nanos next = clock_now() + pause;
        if (status != ONELOCK_UNAVAILABLE || patience.one_try || next >= (pause ? patience.until : patience.deadline) ||
            canceller_thrown(patience.canceller)) {
            return status;
        }
        struct timespec rest = to_timespec(pause);
        nanosleep(&rest, NULL);
    }
}

static onelock_status get(errand *errand, nanos deadline, onelock_error *failure)
{
    const onelock_store *store = errand->store;
    return store->driver->get_record(store->driver_store, errand->name, errand->lock, errand->got, deadline,
                                     failure);
}

onelock_status record_get(onelock_store *store, const char *key, const onelock_lock *lock,
                          driver_record *record, patience patience, onelock_error *error)
{
    *record = (driver_record){0};
    return persist(&(errand){get, store, lock, .got = record}, key, patience, error);
}

static onelock_status put(errand *errand, nanos deadline, onelock_error *failure)
{
    const onelock_store *store = errand->store;
    const claim *claim = errand->lock->stakes[0].claim;
    driver_request holder = {claim->name,        claim->name_length, claim->label,
                             claim->serial,      claim->mode,        .token = onelock_token(errand->lock),
                             .note = claim->note};
    if (!store->in_memory) {
        return store->driver->put_record(store->driver_store, &holder, errand->given, deadline, failure);
    }
    pthread_mutex_lock(&claim->shard->mutex);
    onelock_status status =
        claim->schedule.state == CLAIM_HELD
            ? store->driver->put_record(store->driver_store, &holder, errand->given, deadline, failure)
            : ONELOCK_LOST;
    pthread_mutex_unlock(&claim->shard->mutex);
    return status;
}

onelock_status record_put(const onelock_lock *lock, const driver_record *record, patience patience,
                          onelock_error *error)
{
    return persist(&(errand){put, lock->store, lock, .given = record}, "", patience, error);
}

static onelock_status forget(errand *errand, nanos deadline, onelock_error *failure)
{
    const onelock_store *store = errand->store;
    return store->driver->forget_record(store->driver_store, errand->name, errand->found, deadline, failure);
}

onelock_status record_forget(onelock_store *store, const char *key, bool *found, onelock_error *error)
{
    patience brief = {.deadline = clock_now() + store->timing.timeout};
    return persist(&(errand){forget, store, .found = found}, key, brief, error);
}
