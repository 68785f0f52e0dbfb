/* A driver's notifications: wakeups, offers and dropped holds. */
#include "base/thread.h"
#include "core/requests.h"
#include "core/store.h"

#include <string.h>

/* The shared hold of a name that has this serial, else the first claim in its queue, with its shard locked.
 * NULL if there is neither. */
static claim *lock_claim(driver_callbacks *callbacks, const char *name, size_t length, uint64_t serial)
{
    onelock_store *store = CONTAINER_OF(callbacks, onelock_store, driver_callbacks);
    if (length <= store->prefix_length || memcmp(name, store->prefix, store->prefix_length) != 0) {
        return NULL;
    }
    const char *key = name + store->prefix_length;
    length -= store->prefix_length;
    uint64_t hash = store_hash(store, key, length);
    shard *shard = store_shard(store, hash);
    pthread_mutex_lock(&shard->mutex);
    claim *shared = serial ? shared_holds_first(shard, hash, key, length) : NULL;
    for (claim *hold = shared; hold; hold = hold->next == shared ? NULL : hold->next) {
        if (hold->serial == serial) {
            return hold;
        }
    }
    claim *first = queue_first(shard, hash, key, length);
    if (!first) {
        pthread_mutex_unlock(&shard->mutex);
    }
    return first;
}

static void advance_and_unlock(claim *claim, nanos now)
{
    shard *shard = claim->shard;
    claim_advance(claim, now);
    pthread_mutex_unlock(&shard->mutex);
}

static void schedule_take(claim *claim, nanos time)
{
    if (claim->state == CLAIM_ACQUIRING) {
        claim->timing.next_request = earlier(claim->timing.next_request, time);
    }
}

static void wake_queue(claim *first, void *delay)
{
    nanos now = clock_now();
    schedule_take(first, after(now, *(nanos *)delay));
    claim_advance(first, now);
}

static void wake(driver_callbacks *callbacks, const char *name, size_t length, nanos delay)
{
    if (name) {
        claim *first = lock_claim(callbacks, name, length, 0);
        if (first) {
            shard *shard = first->shard;
            wake_queue(first, &delay);
            pthread_mutex_unlock(&shard->mutex);
        }
        return;
    }
    shard *shards = CONTAINER_OF(callbacks, onelock_store, driver_callbacks)->shards;
    for (size_t i = 0; i < SHARD_COUNT; i++) {
        pthread_mutex_lock(&shards[i].mutex);
        shard_each_list(&shards[i], wake_queue, &delay);
        pthread_mutex_unlock(&shards[i].mutex);
    }
}

static void offer(driver_callbacks *callbacks, const char *name, size_t length, uint64_t serial,
                  uint32_t round, uint64_t token)
{
    claim *claim = lock_claim(callbacks, name, length, 0);
    if (!claim) {
        return;
    }
    nanos now = clock_now();
    claim_timing *timing = &claim->timing;
    /* An offer for an earlier round may have a lease that has since run out. */
    bool current = claim->state == CLAIM_ACQUIRING && claim->serial == serial && claim->round == round;
    if (current) {
        claim->token = token;
    }
    if (current && !timing->request_pending &&
        timing_grant(timing, &claim->shard->store->intervals, claim->take_sent, now)) {
        claim_grant(claim, now);
    } else {
        schedule_take(claim, now);
    }
    advance_and_unlock(claim, now);
}

static void drop(driver_callbacks *callbacks, const char *name, size_t length, uint64_t serial)
{
    claim *claim = lock_claim(callbacks, name, length, serial);
    if (!claim) {
        return;
    }
    nanos now = clock_now();
    if (claim->serial == serial && claim->state == CLAIM_HELD) {
        claim_lose(claim, LOSS_DROPPED, now);
    }
    advance_and_unlock(claim, now);
}

const driver_callbacks notification_handlers = {.wake = wake, .offer = offer, .drop = drop};
