/* The calls with which a holder asks about its renewals, or makes one. */
#include "base/error.h"
#include "core/lock.h"
#include "core/requests.h"
#include "core/store.h"

static onelock_status check_lock(const onelock_lock *lock, onelock_error *error)
{
    if (!lock) {
        return error_set(error, ONELOCK_INVALID, "the `lock` argument is NULL");
    }
    if (store_inherited(lock->store)) {
        return lock_refuse_inherited(error);
    }
    onelock_error why;
    lock_describe_loss(lock, &why);
    return error_copy(error, &why);
}

onelock_status onelock_check(const onelock_lock *lock, onelock_error *error)
{
    onelock_status status = check_lock(lock, error);
    for (size_t i = 0; status == ONELOCK_OK && i < lock->count; i++) {
        const key_ref *ref = &lock->refs[i];
        pthread_mutex_lock(&ref->shard->mutex);
        if (ref->claim->renewal_failure) {
            status = error_copy(error, ref->claim->renewal_failure);
        }
        pthread_mutex_unlock(&ref->shard->mutex);
    }
    return status;
}

static onelock_status renew_each_key(const onelock_lock *lock, onelock_error *error)
{
    onelock_status status = ONELOCK_OK;
    for (size_t i = 0; status == ONELOCK_OK && i < lock->count; i++) {
        const key_ref *ref = &lock->refs[i];
        pthread_mutex_lock(&ref->shard->mutex);
        if (ref->claim->state == CLAIM_HELD) {
            status = renew_on_this_thread(ref->claim, clock_now() + lock->store->intervals.timeout, error);
        }
        pthread_mutex_unlock(&ref->shard->mutex);
    }
    return status;
}

onelock_status onelock_renew(const onelock_lock *lock, onelock_error *error)
{
    onelock_status status = check_lock(lock, error);
    if (status != ONELOCK_OK || lock->store->in_memory) {
        return status;
    }
    onelock_error failure = {0};
    use_mark use;
    if (store_enter(lock->store, &use, &failure) == ONELOCK_OK) {
        renew_each_key(lock, &failure);
        store_leave(lock->store, &use);
    }
    status = check_lock(lock, error);
    return status == ONELOCK_OK ? error_copy(error, &failure) : status;
}
