/* A handle's claims, split by the hash of their names, so that threads on different keys share no mutex. */
#ifndef ONELOCK_CORE_SHARD_H
#define ONELOCK_CORE_SHARD_H

#include "core/timers.h"

#include <onelock.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

enum {
    SHARD_COUNT = 32,
    SHARD_FIRST_BUCKETS = 8
};

typedef struct claim claim;

typedef struct shard {
    /* Guards the rest, but for `pins`, and every claim, stake and waiter that is on this shard. */
    _Alignas(64) pthread_mutex_t mutex;
    onelock_store *store;
    claim **buckets; /* chains of the first claim in each name's line */
    size_t bucket_mask;
    size_t lines;
    uint64_t claims_made;
    timers timers;
    LIST_HEAD(, claim) lost; /* holds that were lost and not yet released, which cannot be entered again */
    bool closed;
    bool walked; /* shard_each_line is under way, so the buckets must stay as they are */
    /* The store's memory lasts while any shard is pinned: by the open store, a lock's handle or a thread. */
    atomic_size_t pins;
    pthread_cond_t emptied;
    claim *first_buckets[SHARD_FIRST_BUCKETS];
} shard;

void shard_init(shard *shard, onelock_store *store);

static inline void shard_pin(shard *shard)
{
    atomic_fetch_add_explicit(&shard->pins, 1, memory_order_relaxed);
}

/* May free the store. */
void shard_unpin(shard *shard);

/* The first claim in the line for a key, or NULL. */
claim *line_first(const shard *shard, uint64_t hash, const char *key, size_t length);
claim *line_first_sharer(const shard *shard, uint64_t hash, const char *key, size_t length);

/* The first claim in the line, or among the sharers, of a claim's key; or NULL. */
claim *line_of(const claim *claim, bool sharers);

size_t line_length(const claim *first);

/* Puts a claim at the back of the line that `first` heads, or makes a line of it if `first` is NULL. */
void line_join(claim *first, claim *claim);

/* Takes a claim out of its line. Returns the claim that this makes the first, or NULL. */
claim *line_leave(claim *claim);

/* Calls `visit` with the first claim of each line. It may change or end that line, and no other. */
void shard_each_line(shard *shard, void (*visit)(claim *first, void *data), void *data);

#endif
