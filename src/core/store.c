/* A store handle's memory, and what all calls on it share. */
#include "core/store.h"

#include "base/error.h"
#include "base/thread.h"
#include "core/canceller.h"
#include "core/requests.h"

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
    .queues = {[REQUEST_RENEW] = {2, send_renewals},
               [REQUEST_RELEASE] = {2, send_releases},
               [REQUEST_TAKE] = {2, send_takes}},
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
    store->outage.mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    use_count_init(&store->driver_users);
    use_count_init(&store->hook_users);
    store->fork_count = fork_count;
    store->opened_at = (uint64_t)clock_read(CLOCK_REALTIME);
    store->driver_callbacks = notification_handlers;
    store->close_deadline = NEVER;
    store->shards_in_use = SHARD_COUNT;
    return store;
}

typedef struct extension {
    struct extension *next;
    const void *id;
    max_align_t state[];
} extension;

void *store_extension(onelock_store *store, const void *id, size_t size)
{
    extension *made = NULL;
    extension *first = store->extensions;
    do {
        for (extension *each = first; each; each = each->next) {
            if (each->id == id) {
                free(made);
                return each->state;
            }
        }
        if (!made && !(made = calloc(1, sizeof *made + size))) {
            return NULL;
        }
        made->next = first;
        made->id = id;
    } while (!atomic_compare_exchange_strong(&store->extensions, &first, made));
    return made->state;
}

void store_free(onelock_store *store)
{
    for (extension *each = store->extensions, *next; each; each = next) {
        next = each->next;
        free(each);
    }
    for (size_t i = 0; i < SHARD_COUNT; i++) {
        shard_free_table(&store->shards[i]);
    }
    free(store->name);
    free(store->origin);
    free(store);
}

void store_close_driver(onelock_store *store)
{
    store->driver->close(store->driver_store);
}

void store_shard_released(onelock_store *store)
{
    if (atomic_fetch_sub(&store->shards_in_use, 1) == 1) {
        store_free(store);
    }
}

onelock_status store_check(const onelock_store *store, onelock_error *error)
{
    if (!store) {
        return error_set(error, ONELOCK_INVALID, "the `store` argument is NULL: open a store first");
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

void store_run_callback(onelock_store *store, task *task)
{
    if (!thread_pool_submit(&store->callbacks, CALLBACK_OTHER, task)) {
        task->run(task);
    }
}

onelock_status store_prefix_error(const onelock_store *store, const onelock_error *failure,
                                  onelock_error *error)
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

const char *onelock_store_id(const onelock_store *store)
{
    return store ? store->id : "";
}

int64_t onelock_store_ttl_ms(const onelock_store *store)
{
    return store ? store->intervals.lease / MILLISECOND : 0;
}

unsigned onelock_store_features(const onelock_store *store)
{
    return store ? store->features : 0;
}

onelock_status store_enter(onelock_store *store, use_mark *use, onelock_error *error)
{
    onelock_status status = store_check(store, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    if (!use_begin(&store->driver_users, use)) {
        describe_cancellation(true, error);
        return ONELOCK_CANCELLED;
    }
    store_retain(store);
    return ONELOCK_OK;
}

void store_leave(onelock_store *store, use_mark *use)
{
    if (use_end(use)) {
        store_close_driver(store);
    }
    store_release(store);
}
