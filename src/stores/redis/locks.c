/* Taking, renewing and releasing: the arguments and replies of take.lua, renew.lua and release.lua. */
#include "stores/redis/store.h"

/* How soon a waiter polls if no notification comes. Most other clients do not publish their releases. */
#define POLL_UNSUBSCRIBED (50 * MILLISECOND)
#define POLL_FOREIGN (100 * MILLISECOND)
#define POLL_SUBSCRIBED (500 * MILLISECOND)

static void add_take(script_batch *batch, const driver_request *request)
{
    const node_batch *target = batch->node_batch;
    script_claim claim;
    script_claim_of(batch->store->settings.identity, request, &claim);
    const char *listens = !request->queue ? " - " : target->node->subscriber.subscribed ? " 1 " : " 0 ";
    char parameters[NUMBER_SIZE + 3 + sizeof claim.mode];
    stpcpy(stpcpy(write_number(parameters, request->round), listens), claim.mode);
    batch_add(batch, COMMAND("4", claim.keys.lock, claim.keys.queue, claim.keys.entries, claim.keys.ended,
                             claim.id, claim.holder, batch->store->lease_ms, parameters,
                             target->request.before_role ? "first" : NULL));
}

static void start_waiting(subscriber *subscriber, driver_request *request, long long left_ms, bool is_foreign)
{
    subscriber_add_waiter(subscriber, request->name, is_foreign);
    nanos poll = !subscriber->subscribed ? POLL_UNSUBSCRIBED : is_foreign ? POLL_FOREIGN : POLL_SUBSCRIBED;
    request->poll_after = earlier(poll, left_ms < 0 ? NEVER : after(from_ms(left_ms), MILLISECOND));
}

static bool read_take(script_batch *batch, driver_request *request, const redisReply *reply)
{
    if (reply->type == REDIS_REPLY_INTEGER && reply->integer > 0) {
        request->token = (uint64_t)reply->integer;
    } else if (reply->type == REDIS_REPLY_INTEGER && reply->integer < 0) {
        (void)describe_disagreement(&request->result, request->name, -(unsigned)reply->integer,
                                    request->mode.permits);
    } else if (reply->type == REDIS_REPLY_ARRAY && reply->elements == 2) {
        request->result.status = ONELOCK_BUSY;
        if (request->queue) {
            start_waiting(&batch->node_batch->node->subscriber, request, reply->element[0]->integer,
                          reply->element[1]->integer);
        }
    } else {
        return false;
    }
    return true;
}

void redis_take(void *store, driver_request *requests, size_t count, nanos deadline)
{
    script_batch batch = {store,    &script_take,           read_take,
                          add_take, .needs_replicas = true, .safe_on_replica = true};
    batch_run(batch, requests, count, deadline);
}

bool read_held_or_lost(script_batch *batch, driver_request *request, const redisReply *reply)
{
    (void)batch;
    request->result.status = reply->integer == 1 ? ONELOCK_OK : ONELOCK_LOST;
    return reply->type == REDIS_REPLY_INTEGER;
}

static void add_renewal(script_batch *batch, const driver_request *request)
{
    script_claim claim;
    script_claim_of(batch->store->settings.identity, request, &claim);
    batch_add(batch, COMMAND("1", claim.keys.lock, claim.field, batch->store->lease_ms));
}

void redis_renew(void *store, driver_request *requests, size_t count, nanos deadline)
{
    script_batch batch = {store, &script_renew, read_held_or_lost, add_renewal, .needs_replicas = true};
    batch_run(batch, requests, count, deadline);
}

static void add_release(script_batch *batch, const driver_request *request)
{
    script_claim claim;
    script_claim_of(batch->store->settings.identity, request, &claim);
    const char *kind = channel_kind(batch->store);
    batch_add(batch, COMMAND("4", claim.keys.lock, claim.keys.queue, claim.keys.entries, claim.keys.ended,
                             claim.field, request->unanswered_take ? batch->store->lease_ms : kind, kind));
}

void redis_release(void *store, driver_request *requests, size_t count, nanos deadline)
{
    /* If a failover undoes a release, the key is only held until its lease ends. */
    script_batch batch = {store, &script_release, read_held_or_lost, add_release, .needs_replicas = false};
    batch_run(batch, requests, count, deadline);
}
