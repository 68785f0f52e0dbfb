#include "core/shard.h"

#include "core/claim.h"
#include "core/store.h"

#include <stdlib.h>
#include <string.h>

void shard_init(shard *shard, onelock_store *store)
{
    *shard = (struct shard){.store = store, .bucket_mask = SHARD_FIRST_BUCKETS - 1, .references = 1};
    shard->buckets = shard->first_buckets;
    pthread_mutex_init(&shard->mutex, NULL);
    shard->emptied = new_condition();
}

void shard_release(shard *shard)
{
    if (atomic_fetch_sub(&shard->references, 1) == 1) {
        store_shard_released(shard->store);
    }
}

void shard_free_table(shard *shard)
{
    if (shard->buckets != shard->first_buckets) {
        free(shard->buckets);
    }
}

static claim **bucket_of(const shard *shard, uint64_t hash)
{
    return &shard->buckets[hash / SHARD_COUNT & shard->bucket_mask];
}

static void chain(claim *first)
{
    claim **bucket = bucket_of(first->shard, first->hash);
    first->next_in_bucket = *bucket;
    *bucket = first;
}

/* Without the memory for it, the chains just stay longer. */
static void resize(shard *shard, size_t count)
{
    claim **buckets = count == SHARD_FIRST_BUCKETS ? shard->first_buckets : calloc(count, sizeof(claim *));
    if (!buckets) {
        return;
    }
    claim **old = shard->buckets;
    size_t old_count = shard->bucket_mask + 1;
    shard->buckets = buckets;
    shard->bucket_mask = count - 1;
    for (size_t i = 0; i < old_count; i++) {
        while (old[i]) {
            claim *moved = old[i];
            old[i] = moved->next_in_bucket;
            chain(moved);
        }
    }
    if (old != shard->first_buckets) {
        free(old);
    }
}

static claim *find_list(const shard *shard, uint64_t hash, const char *key, size_t length, bool shared)
{
    size_t prefix = shard->store->prefix_length;
    claim *first = *bucket_of(shard, hash);
    while (first &&
           (first->hash != hash || first->in_shared_list != shared || first->name_length != prefix + length ||
            memcmp(first->name + prefix, key, length) != 0)) {
        first = first->next_in_bucket;
    }
    return first;
}

claim *queue_first(const shard *shard, uint64_t hash, const char *key, size_t length)
{
    return find_list(shard, hash, key, length, false);
}

claim *shared_holds_first(const shard *shard, uint64_t hash, const char *key, size_t length)
{
    return find_list(shard, hash, key, length, true);
}

claim *list_of(const claim *claim, bool shared)
{
    size_t prefix = claim->shard->store->prefix_length;
    return find_list(claim->shard, claim->hash, claim->name + prefix, claim->name_length - prefix, shared);
}

size_t list_length(const claim *first)
{
    size_t length = first != NULL;
    for (const claim *claim = first ? first->next : NULL; claim != first; claim = claim->next) {
        length++;
    }
    return length;
}

void list_append(claim *first, claim *claim)
{
    shard *shard = claim->shard;
    claim->next = first ? first : claim;
    claim->previous = first ? first->previous : claim;
    claim->previous->next = claim;
    claim->next->previous = claim;
    if (!first) {
        chain(claim);
        if (++shard->list_count > shard->bucket_mask + 1 && !shard->iterating) {
            resize(shard, 2 * (shard->bucket_mask + 1));
        }
    }
}

claim *list_remove(claim *claim)
{
    claim->previous->next = claim->next;
    claim->next->previous = claim->previous;
    shard *shard = claim->shard;
    struct claim **link = bucket_of(shard, claim->hash);
    while (*link && *link != claim) {
        link = &(*link)->next_in_bucket;
    }
    if (!*link) {
        return NULL; /* it was not the first */
    }
    struct claim *next = claim->next;
    if (next != claim) {
        next->next_in_bucket = claim->next_in_bucket;
        *link = next;
        return next;
    }
    *link = claim->next_in_bucket;
    size_t buckets = shard->bucket_mask + 1;
    if (--shard->list_count < buckets / 8 && buckets > SHARD_FIRST_BUCKETS && !shard->iterating) {
        resize(shard, buckets / 2);
    }
    if (shard->closed) {
        pthread_cond_broadcast(&shard->emptied);
    }
    return NULL;
}

void shard_each_list(shard *shard, void (*visit)(claim *first, void *data), void *data)
{
    shard->iterating = true;
    for (size_t i = 0; i <= shard->bucket_mask; i++) {
        for (claim *first = shard->buckets[i], *next; first; first = next) {
            next = first->next_in_bucket;
            visit(first, data);
        }
    }
    shard->iterating = false;
}
