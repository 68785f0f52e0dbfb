/* A store handle's memory, and what all calls on it share. */
#include "core/store.h"

#include "base/error.h"
#include "base/thread.h"
#include "core/canceller.h"
#include "core/exchange.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

unsigned fork_count;

static void count_fork(void)
{
    fork_count++;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, count_fork);
}

static const thread_pool_config request_pool = {
    .name = "onelock-request",
    .idle_timeout = 60 * SECOND,
    .queues = {[REQUEST_RENEW] = {2, exchange_renewals},
               [REQUEST_RELEASE] = {2, exchange_releases},
               [REQUEST_TAKE] = {2, exchange_takes}},
};

static const thread_pool_config callback_pool = {
    .name = "onelock-notify",
    .runs_user_code = true,
    .idle_timeout = 60 * SECOND,
    .queues = {[CALLBACK_STEP] = {1, NULL}, [CALLBACK_LOSS] = {8, NULL}, [CALLBACK_OTHER] = {8, NULL}},
};

onelock_store *store_new(void)
{
    onelock_store *store = aligned_alloc(_Alignof(onelock_store), sizeof *store);
    if (!store) {
        return NULL;
    }
    memset(store, 0, sizeof *store);
    for (size_t i = 0; i < SHARD_COUNT; i++) {
        shard_init(&store->shards[i], store);
    }
    thread_pool_init(&store->requests, &request_pool, store);
    thread_pool_init(&store->callbacks, &callback_pool, store);
    pthread_mutex_init(&store->flights_mutex, NULL);
    gate_init(&store->driver_gate);
    gate_init(&store->hook_gate);
    store->fork_count = fork_count;
    store->opened_at = (uint64_t)clock_read(CLOCK_REALTIME);
    getentropy(&store->hash_seed, sizeof store->hash_seed);
    gethostname(store->host_name, sizeof store->host_name - 1);
    store->host = exchange_host;
    store->close_by = NEVER;
    store->pinned_shards = SHARD_COUNT;
    return store;
}

void store_free(onelock_store *store)
{
    free(store->name);
    free(store->origin);
    free(store);
}

void store_close_driver(onelock_store *store)
{
    if (store->driver->close) {
        store->driver->close(store->driver_store);
    }
}

void store_shard_unpinned(onelock_store *store)
{
    if (atomic_fetch_sub(&store->pinned_shards, 1) == 1) {
        store_free(store);
    }
}

onelock_status store_check(const onelock_store *store, onelock_error *error)
{
    if (!store) {
        return error_set(error, ONELOCK_INVALID, "there is no store: open one first");
    }
    if (store_inherited(store)) {
        return error_set(error, ONELOCK_INVALID,
                         "the store was opened before a fork: open another in this process");
    }
    return ONELOCK_OK;
}

uint64_t store_hash(const onelock_store *store, const char *key, size_t length)
{
    return XXH3_64bits_withSeed(key, length, store->hash_seed);
}

void store_post(onelock_store *store, task *task)
{
    if (!thread_pool_submit(&store->callbacks, CALLBACK_OTHER, task)) {
        task->run(task);
    }
}

onelock_status store_blame(const onelock_store *store, const onelock_error *failure, onelock_error *error)
{
    return error_set(error, failure->status, "%.200s: %s", store->name, failure->message);
}

const char *onelock_store_name(const onelock_store *store)
{
    return store ? store->name : "";
}

const char *onelock_store_origin(const onelock_store *store)
{
    return store ? store->origin : "";
}

int64_t onelock_store_ttl_ms(const onelock_store *store)
{
    return store ? store->timing.lease / MILLISECOND : 0;
}

unsigned onelock_store_features(const onelock_store *store)
{
    return store ? store->features : 0;
}

onelock_status store_enter(onelock_store *store, gate_pass *pass, onelock_error *error)
{
    onelock_status status = store_check(store, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    if (!gate_enter(&store->driver_gate, pass)) {
        describe_cancellation(true, error);
        return ONELOCK_CANCELLED;
    }
    shard_pin(&store->shards[0]);
    return ONELOCK_OK;
}

void store_leave(onelock_store *store, gate_pass *pass)
{
    if (gate_leave(pass)) {
        store_close_driver(store);
    }
    shard_unpin(&store->shards[0]);
}
