/* What a driver tells the core unasked: wake-ups, hand-overs and dropped holds. */
#include "base/thread.h"
#include "core/exchange.h"
#include "core/store.h"

#include <string.h>

/* The sharer of a name that has this serial, else the first claim in its line, with its shard locked; or
 * NULL. */
static claim *lock_claim(driver_host *host, const char *name, size_t length, uint64_t serial)
{
    onelock_store *store = CONTAINER_OF(host, onelock_store, host);
    if (length <= store->prefix_length || memcmp(name, store->prefix, store->prefix_length) != 0) {
        return NULL;
    }
    const char *key = name + store->prefix_length;
    length -= store->prefix_length;
    uint64_t hash = store_hash(store, key, length);
    shard *shard = store_shard(store, hash);
    pthread_mutex_lock(&shard->mutex);
    claim *sharers = serial ? line_first_sharer(shard, hash, key, length) : NULL;
    for (claim *sharer = sharers; sharer; sharer = sharer->behind == sharers ? NULL : sharer->behind) {
        if (sharer->serial == serial) {
            return sharer;
        }
    }
    claim *first = line_first(shard, hash, key, length);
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

static void ask_by(claim *claim, nanos time)
{
    if (claim->schedule.state == CLAIM_ASKING) {
        claim->schedule.next_request = earlier(claim->schedule.next_request, time);
    }
}

static void wake_line(claim *first, void *delay)
{
    nanos now = clock_now();
    ask_by(first, after(now, *(nanos *)delay));
    claim_advance(first, now);
}

static void wake(driver_host *host, const char *name, size_t length, nanos delay)
{
    if (name) {
        claim *first = lock_claim(host, name, length, 0);
        if (first) {
            shard *shard = first->shard;
            wake_line(first, &delay);
            pthread_mutex_unlock(&shard->mutex);
        }
        return;
    }
    shard *shards = CONTAINER_OF(host, onelock_store, host)->shards;
    for (size_t i = 0; i < SHARD_COUNT; i++) {
        pthread_mutex_lock(&shards[i].mutex);
        shard_each_line(&shards[i], wake_line, &delay);
        pthread_mutex_unlock(&shards[i].mutex);
    }
}

static void offer(driver_host *host, const char *name, size_t length, uint64_t serial, uint32_t round,
                  uint64_t token)
{
    claim *claim = lock_claim(host, name, length, 0);
    if (!claim) {
        return;
    }
    nanos now = clock_now();
    schedule *schedule = &claim->schedule;
    /* An offer to an earlier round may be of a lease that has since run out. */
    bool current = schedule->state == CLAIM_ASKING && claim->serial == serial && claim->round == round;
    if (current) {
        claim->token = token;
    }
    if (current && !schedule->in_flight &&
        schedule_grant(schedule, &claim->shard->store->timing, claim->asked, now)) {
        claim_hold(claim, now);
    } else {
        ask_by(claim, now);
    }
    advance_and_unlock(claim, now);
}

static void drop(driver_host *host, const char *name, size_t length, uint64_t serial)
{
    claim *claim = lock_claim(host, name, length, serial);
    if (!claim) {
        return;
    }
    nanos now = clock_now();
    if (claim->serial == serial && claim->schedule.state == CLAIM_HELD) {
        claim_lose(claim, LOSS_DROPPED, now);
    }
    advance_and_unlock(claim, now);
}

const driver_host exchange_host = {.wake = wake, .offer = offer, .drop = drop};
