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

static void close_line(claim *first, void *unused)
{
    (void)unused;
    nanos now = clock_now();
    /* From the back, so that nobody is let in. */
    while (first->ahead != first) {
        waiter_cancel(first->ahead->waiter, now);
    }
    schedule *schedule = &first->schedule;
    schedule->forget_at = first->shard->store->close_by;
    if (schedule->state == CLAIM_ASKING) {
        waiter_cancel(first->waiter, now);
        return;
    }
    if (schedule->state == CLAIM_HELD) {
        claim_lose(first, LOSS_CLOSED, now);
    }
    schedule->next_request = now;
    claim_advance(first, now);
}

static void stop_awaiting(claim *first, void *unused)
{
    (void)unused;
    if (first->waiter) {
        waiter_cancel(first->waiter, clock_now());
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
    for (size_t i = 0; i < CREW_CALLBACK; i++) {
        crew_finish(&store->crews[i]);
    }
    keeper_stop(&store->keeper);
    gate_shut(&store->driver_gate);
    if (store->driver->close) {
        store->driver->close(store->driver_store);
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
    store->close_by =
        clock_now() + (has_holds && !store->outage.away ? timeout : earlier(timeout, SHORT_PATIENCE));
    each_line(store, true, close_line, NULL);
    bool tidy = await_no_claims(store, store->close_by);
    if (!tidy) {
        each_line(store, true, stop_awaiting, NULL);
    }
    crew_finish(&store->crews[CREW_CALLBACK]);
    gate_shut(&store->hook_gate);

    /* Requests to a silent store are left to run out by themselves. */
    pthread_t thread;
    if ((!tidy || store->outage.away) && thread_start(&thread, "onelock-close", dismantle, store) == 0) {
        pthread_detach(thread);
    } else {
        dismantle(store);
    }
}
