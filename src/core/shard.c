#include "core/shard.h"

#include "core/claim.h"
#include "core/store.h"

#include <stdlib.h>
#include <string.h>

void shard_init(shard *shard, onelock_store *store)
{
    *shard = (struct shard){.store = store, .bucket_mask = SHARD_FIRST_BUCKETS - 1, .pins = 1};
    shard->buckets = shard->first_buckets;
    pthread_mutex_init(&shard->mutex, NULL);
    pthread_cond_init(&shard->emptied, NULL);
}

void shard_unpin(shard *shard)
{
    if (atomic_fetch_sub(&shard->pins, 1) != 1) {
        return;
    }
    if (shard->buckets != shard->first_buckets) {
        free(shard->buckets);
    }
    store_shard_unpinned(shard->store);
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

static claim *find_line(const shard *shard, uint64_t hash, const char *key, size_t length, bool sharers)
{
    size_t prefix = shard->store->prefix_length;
    claim *first = *bucket_of(shard, hash);
    while (first &&
           (first->hash != hash || first->sharer != sharers || first->name_length != prefix + length ||
            memcmp(first->name + prefix, key, length) != 0)) {
        first = first->next_in_bucket;
    }
    return first;
}

claim *line_first(const shard *shard, uint64_t hash, const char *key, size_t length)
{
    return find_line(shard, hash, key, length, false);
}

claim *line_first_sharer(const shard *shard, uint64_t hash, const char *key, size_t length)
{
    return find_line(shard, hash, key, length, true);
}

claim *line_of(const claim *claim, bool sharers)
{
    size_t prefix = claim->shard->store->prefix_length;
    return find_line(claim->shard, claim->hash, claim->name + prefix, claim->name_length - prefix, sharers);
}

size_t line_length(const claim *first)
{
    size_t length = first != NULL;
    for (const claim *claim = first ? first->behind : NULL; claim != first; claim = claim->behind) {
        length++;
    }
    return length;
}

void line_join(claim *first, claim *claim)
{
    shard *shard = claim->shard;
    claim->first = !first;
    claim->behind = first ? first : claim;
    claim->ahead = first ? first->ahead : claim;
    claim->ahead->behind = claim;
    claim->behind->ahead = claim;
    if (!first) {
        chain(claim);
        if (++shard->lines > shard->bucket_mask + 1 && !shard->walked) {
            resize(shard, 2 * (shard->bucket_mask + 1));
        }
    }
}

claim *line_leave(claim *claim)
{
    claim->ahead->behind = claim->behind;
    claim->behind->ahead = claim->ahead;
    if (!claim->first) {
        return NULL;
    }
    claim->first = false;
    shard *shard = claim->shard;
    struct claim **link = bucket_of(shard, claim->hash);
    while (*link != claim) {
        link = &(*link)->next_in_bucket;
    }
    struct claim *next = claim->behind;
    if (next != claim) {
        next->first = true;
        next->overdue_behind = claim->overdue_behind;
        next->reentrant_behind = claim->reentrant_behind;
        next->next_in_bucket = claim->next_in_bucket;
        *link = next;
        return next;
    }
    *link = claim->next_in_bucket;
    size_t buckets = shard->bucket_mask + 1;
    if (--shard->lines < buckets / 8 && buckets > SHARD_FIRST_BUCKETS && !shard->walked) {
        resize(shard, buckets / 2);
    }
    if (shard->closed) {
        pthread_cond_broadcast(&shard->emptied);
    }
    return NULL;
}

void shard_each_line(shard *shard, void (*visit)(claim *first, void *data), void *data)
{
    shard->walked = true;
    for (size_t i = 0; i <= shard->bucket_mask; i++) {
        for (claim *first = shard->buckets[i], *next; first; first = next) {
            next = first->next_in_bucket;
            visit(first, data);
        }
    }
    shard->walked = false;
}
