/* A store handle.
 *
 * Mutexes are taken in this order: the flights', a canceller's, a shard's, a lock's watch, a thread pool's,
 * the keeper's. None is held during I/O or a callback. */
#ifndef ONELOCK_CORE_STORE_H
#define ONELOCK_CORE_STORE_H

#include "base/thread_pool.h"
#include "core/gate.h"
#include "core/keeper.h"
#include "core/schedule.h"
#include "core/shard.h"
#include "stores/driver.h"

#include <sys/queue.h>

/* The queues of the pool that makes requests, by priority. */
typedef enum request_kind {
    REQUEST_RENEW,
    REQUEST_RELEASE,
    REQUEST_TAKE
} request_kind;

/* The queues of the pool that runs callbacks, by priority. */
typedef enum callback_kind {
    CALLBACK_STEP, /* the library's own: goes on to a call's next key, and never blocks */
    CALLBACK_LOSS,
    CALLBACK_OTHER
} callback_kind;

/* Tells the event hook when the store stops answering. */
typedef struct outage {
    atomic_bool away;
    atomic_bool telling; /* `task` and `cause` are in use */
    task task;
    onelock_error cause;
} outage;

struct onelock_store {
    shard shards[SHARD_COUNT];

    /* Fixed once it is open. */
    const driver *driver;
    void *driver_store;
    unsigned features;
    bool in_memory;
    unsigned fork_count;
    uint64_t hash_seed;
    uint64_t opened_at; /* Unix time, in nanoseconds */
    timing timing;
    onelock_event_fn on_event;
    void *on_event_data;
    char *name;
    char *origin;
    size_t prefix_length;
    char prefix[ONELOCK_PREFIX_MAX + 1];
    char host_name[HOST_LENGTH_MAX + 1];
    driver_host host;

    thread_pool requests;
    thread_pool callbacks;
    keeper keeper;
    pthread_mutex_t flights_mutex; /* guards the calls of onelock_once that are under way */
    LIST_HEAD(, flight) flights;
    outage outage;
    nanos closed_at;
    _Atomic nanos close_by; /* NEVER while it is open */
    gate driver_gate;       /* for the calls that reach the driver without a claim */
    gate hook_gate;         /* after the close, the hook's data may be gone */
    atomic_size_t pinned_shards;
    atomic_bool has_job_table; /* it has been seen to exist */
};

/* How many forks lie between the first process and this one. */
extern unsigned fork_count;

/* True in a forked child, where the handle has no threads and its mutexes may be locked for ever. */
static inline bool store_inherited(const onelock_store *store)
{
    return store->fork_count != fork_count;
}

/* A handle with no driver or thread yet. NULL when out of memory. */
onelock_store *store_new(void);
void store_free(onelock_store *store);

onelock_status store_check(const onelock_store *store, onelock_error *error);

/* Checks the store too. Until store_leave, a close leaves it and its driver whole. */
onelock_status store_enter(onelock_store *store, gate_pass *pass, onelock_error *error);
void store_leave(onelock_store *store, gate_pass *pass);

uint64_t store_hash(const onelock_store *store, const char *key, size_t length);

static inline shard *store_shard(onelock_store *store, uint64_t hash)
{
    return &store->shards[hash % SHARD_COUNT];
}

/* A call that needs a pool first makes sure of one thread in it. So it fails at once if no thread can start,
 * and a hold never depends on starting one later. */
static inline onelock_status store_reserve_thread(thread_pool *pool, onelock_error *error)
{
    int failure = thread_pool_reserve(pool, 1);
    return failure ? error_system(error, failure, "cannot start a thread") : ONELOCK_OK;
}

/* Runs a task among the callbacks, or here if the store has closed. No mutex may be held. */
void store_post(onelock_store *store, task *task);

/* Puts the store's name before the message of a failure that came from its driver. */
onelock_status store_blame(const onelock_store *store, const onelock_error *failure, onelock_error *error);

void store_close_driver(onelock_store *store);
void store_shard_unpinned(onelock_store *store);

#endif
