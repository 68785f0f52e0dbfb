/* Closing a store handle. */
#include "base/thread.h"
#include "core/canceller.h"
#include "core/store.h"

/* A close waits out the timeout only to release holds, and not on a store that is known to be away. */
#define SHORT_PATIENCE (250 * MILLISECOND)

static void each_line(onelock_store *store, bool closing, void (*visit)(claim *first, void *data), void *data)
{
    for (shard *shard = store->shards; shard < store->shards + SHARD_COUNT; shard++) {
        pthread_mutex_lock(&shard->mutex);
        shard->closed = closing;
        shard_each_line(shard, visit, data);
        pthread_mutex_unlock(&shard->mutex);
    }
}

static void note_hold(claim *first, void *has_holds)
{
    *(bool *)has_holds |= first->token != 0;
}

static void close_claim(claim *claim, nanos now)
{
    schedule *schedule = &claim->schedule;
    schedule->forget_at = claim->shard->store->close_by;
    if (schedule->state == CLAIM_IN_LINE || schedule->state == CLAIM_ASKING) {
        waiter_cancel(claim->waiter, now);
        return;
    }
    if (schedule->state == CLAIM_HELD) {
        claim_lose(claim, LOSS_CLOSED, now);
    }
    schedule->next_request = now;
    claim_advance(claim, now);
}

static void close_line(claim *first, void *unused)
{
    (void)unused;
    nanos now = clock_now();
    /* From the back, so that nobody is let in. */
    for (claim *last = first->ahead, *ahead; last != first; last = ahead) {
        ahead = last->ahead;
        close_claim(last, now);
    }
    close_claim(first, now);
}

static void stop_awaiting(claim *first, void *unused)
{
    (void)unused;
    claim *last = first->ahead;
    for (size_t left = line_length(first); left > 0; left--) {
        claim *ahead = last->ahead;
        if (last->waiter) {
            waiter_cancel(last->waiter, clock_now());
        }
        last = ahead;
    }
}

static bool await_no_claims(onelock_store *store, nanos deadline)
{
    bool empty = true;
    for (shard *shard = store->shards; shard < store->shards + SHARD_COUNT; shard++) {
        pthread_mutex_lock(&shard->mutex);
        while (shard->lines > 0 && wait_until(&shard->emptied, &shard->mutex, deadline)) {
        }
        empty &= shard->lines == 0;
        pthread_mutex_unlock(&shard->mutex);
    }
    return empty;
}

/* Touches nothing of the application's. It ends, because every request has a deadline. */
static void *dismantle(void *argument)
{
    onelock_store *store = argument;
    await_no_claims(store, NEVER);
    thread_pool_stop(&store->requests);
    keeper_stop(&store->keeper);
    /* If calls are still under way, the last of them closes the driver. */
    if (gate_shut(&store->driver_gate, store->closed_at + store->timing.timeout)) {
        store_close_driver(store);
    }
    for (size_t i = 0; i < SHARD_COUNT; i++) {
        shard_unpin(&store->shards[i]);
    }
    return NULL;
}

void onelock_close(onelock_store *store)
{
    if (!store || store_inherited(store)) {
        return;
    }
    bool has_holds = false;
    each_line(store, false, note_hold, &has_holds);
    nanos timeout = store->timing.timeout;
    store->closed_at = clock_now();
    store->close_by =
        store->closed_at + (has_holds && !store->outage.away ? timeout : earlier(timeout, SHORT_PATIENCE));
    each_line(store, true, close_line, NULL);
    bool tidy = await_no_claims(store, store->close_by);
    if (!tidy) {
        each_line(store, true, stop_awaiting, NULL);
    }
    thread_pool_stop(&store->callbacks);
    gate_shut(&store->hook_gate, NEVER);

    /* Requests to a silent store are left to run out by themselves. */
    pthread_t thread;
    if ((!tidy || store->outage.away) && thread_start(&thread, "onelock-close", dismantle, store) == 0) {
        pthread_detach(thread);
    } else {
        dismantle(store);
    }
}
