#include "core/lock.h"

#include "base/error.h"
#include "core/store.h"

#include <stdlib.h>
#include <string.h>

onelock_lock *lock_new(onelock_store *store, const char *const *keys, size_t count,
                       const onelock_options *options, bool keep_keys)
{
    bool has_listener = options->on_lost || store->on_event;
    size_t size = sizeof(onelock_lock) + count * sizeof(key_ref) + (has_listener ? sizeof(loss_notice) : 0);
    for (size_t i = 0; keep_keys && i < count; i++) {
        size += sizeof(char *) + strlen(keys[i]) + 1;
    }
    onelock_lock *lock = malloc(size);
    if (!lock) {
        return NULL;
    }
    *lock = (onelock_lock){.store = store, .count = count};
    for (size_t i = 0; i < count; i++) {
        size_t length = strlen(keys[i]);
        uint64_t hash = store_hash(store, keys[i], length);
        lock->refs[i] =
            (key_ref){.lock = lock, .shard = store_shard(store, hash), .hash = hash, .key_length = length};
    }
    void *rest = &lock->refs[count];
    if (has_listener) {
        lock->notice = rest;
        loss_notice_init(lock->notice, lock, options);
        rest = lock->notice + 1;
    }
    if (keep_keys) {
        lock->keys = rest;
        char *text = (char *)&lock->keys[count];
        for (size_t i = 0; i < count; i++) {
            lock->keys[i] = text;
            text = mempcpy(text, keys[i], lock->refs[i].key_length + 1);
        }
    }
    shard_retain(lock->refs[0].shard);
    return lock;
}

void lock_unref(onelock_lock *lock)
{
    if (!lock->notice || loss_notice_release(lock)) {
        shard *retained = lock->refs[0].shard;
        free(lock);
        shard_release(retained);
    }
}

onelock_status lock_describe_loss(const onelock_lock *lock, onelock_error *why)
{
    error_clear(why);
    for (size_t i = 0; i < lock->count && why->status == ONELOCK_OK; i++) {
        key_ref_describe_loss(&lock->refs[i], why);
    }
    return why->status;
}

onelock_status lock_refuse_inherited(onelock_error *error)
{
    return error_set(error, ONELOCK_LOST, "the lock belongs to the parent process, and was not changed");
}

void lock_queue_step(const onelock_lock *lock, task *task)
{
    thread_pool_submit(&lock->store->callbacks, lock->count > 1 ? CALLBACK_STEP : CALLBACK_OTHER, task);
}

void lock_complete(const onelock_lock *lock, task *task)
{
    if (lock->count > 1) {
        store_run_callback(lock->store, task);
    } else {
        task->run(task);
    }
}

static nanos remaining(const onelock_lock *lock)
{
    if (!lock || store_inherited(lock->store)) {
        return 0;
    }
    nanos now = clock_now();
    nanos left = lock->store->intervals.lease;
    for (size_t i = 0; i < lock->count; i++) {
        left = earlier(left, timing_remaining(&lock->refs[i].claim->timing, now));
    }
    return left;
}

bool onelock_held(const onelock_lock *lock)
{
    return remaining(lock) > 0;
}

int64_t onelock_remaining_ms(const onelock_lock *lock)
{
    return (remaining(lock) + MILLISECOND - 1) / MILLISECOND;
}

uint64_t onelock_token_at(const onelock_lock *lock, size_t index)
{
    return lock && index < lock->count ? lock->refs[index].token : 0;
}

uint64_t onelock_token(const onelock_lock *lock)
{
    return onelock_token_at(lock, 0);
}

int onelock_anchor(const onelock_lock *lock, size_t index)
{
    use_mark use;
    if (!onelock_held(lock) || index >= lock->count || !lock->store->driver->anchor ||
        store_enter(lock->store, &use, NULL) != ONELOCK_OK) {
        return -1;
    }
    int fd = lock->store->driver->anchor(lock->store->driver_store, lock->refs[index].claim->serial);
    store_leave(lock->store, &use);
    return fd;
}
