/* A handle's claims, split by the hash of their names, so that threads on different keys share no mutex. */
#ifndef ONELOCK_CORE_SHARD_H
#define ONELOCK_CORE_SHARD_H

#include "base/timer_heap.h"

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
    /* Guards the rest, except `references`, and every claim, key_ref and waiter that is on this shard. */
    _Alignas(64) pthread_mutex_t mutex;
    onelock_store *store;
    claim **buckets; /* a hash table of the first claim of each queue, and of each list of shared holds */
    size_t bucket_mask;
    size_t list_count;
    uint64_t claims_made;
    /* How many queued claims have an expired wait, and how many are reentrant. At 0, no queue is searched. */
    size_t expired_waits;
    size_t reentrant_waits;
    timer_heap timers;
    LIST_HEAD(, claim) lost; /* holds that were lost and not yet released, which cannot be entered again */
    bool closed;
    bool iterating; /* shard_each_list is under way, so the buckets must stay as they are */
    /* The store's memory lasts while any shard has a reference: from the open store, a lock or a call. The
     * count is in each shard so that threads on different keys share no cache line. */
    atomic_size_t references;
    pthread_cond_t emptied;
    claim *first_buckets[SHARD_FIRST_BUCKETS];
} shard;

void shard_init(shard *shard, onelock_store *store);

static inline void shard_retain(shard *shard)
{
    atomic_fetch_add_explicit(&shard->references, 1, memory_order_relaxed);
}

/* May free the store. */
void shard_release(shard *shard);

/* Only with the whole store, because a driver that closes late still sends notifications to every shard. */
void shard_free_table(shard *shard);

/* Each gives NULL if there is none. */
claim *queue_first(const shard *shard, uint64_t hash, const char *key, size_t length);
claim *shared_holds_first(const shard *shard, uint64_t hash, const char *key, size_t length);

/* The functions below work on both kinds of list. */

/* The first claim in the queue, or among the shared holds, of a claim's key. */
claim *list_of(const claim *claim, bool shared);

size_t list_length(const claim *first);

/* Starts a new list if `first` is NULL. */
void list_append(claim *first, claim *claim);

/* Returns the claim that becomes the first in its place, or NULL. */
claim *list_remove(claim *claim);

/* Calls `visit` with the first claim of each list. It may change or empty that list, and no other. */
void shard_each_list(shard *shard, void (*visit)(claim *first, void *data), void *data);

#endif
