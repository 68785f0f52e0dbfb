/* A store handle.
 *
 * Mutexes are taken in this order: the flights', a canceller's, a shard's, a lock's watch, a crew's, the
 * keeper's. None is held during I/O or a callback. */
#ifndef ONELOCK_CORE_STORE_H
#define ONELOCK_CORE_STORE_H

#include "core/crew.h"
#include "core/gate.h"
#include "core/keeper.h"
#include "core/schedule.h"
#include "core/shard.h"
#include "stores/driver.h"

#include <sys/queue.h>

/* Each kind of work has its own threads, so that none waits behind another. */
typedef enum crew_kind {
    CREW_TAKE,
    CREW_RENEW,
    CREW_RELEASE,
    CREW_CALLBACK,
    CREW_COUNT
} crew_kind;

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

    crew crews[CREW_COUNT];
    keeper keeper;
    pthread_mutex_t flights_mutex; /* guards the calls of onelock_once that are under way */
    LIST_HEAD(, flight) flights;
    outage outage;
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

/* Checks the store too. Until store_leave, a close on another thread leaves it and its driver whole. */
onelock_status store_enter(onelock_store *store, gate_pass *pass, onelock_error *error);
void store_leave(onelock_store *store, gate_pass *pass);

uint64_t store_hash(const onelock_store *store, const char *key, size_t length);

static inline shard *store_shard(onelock_store *store, uint64_t hash)
{
    return &store->shards[hash % SHARD_COUNT];
}

/* Runs a task on the callback crew, or here if the store has closed. No mutex may be held. */
void store_post(onelock_store *store, task *task);

/* Puts the store's name before the message of a failure that came from its driver. */
onelock_status store_blame(const onelock_store *store, const onelock_error *failure, onelock_error *error);

void store_shard_unpinned(onelock_store *store);

#endif
