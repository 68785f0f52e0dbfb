/* Taking, renewing and releasing: the arguments and replies of the scripts. */
#include "stores/redis/store.h"

/* How soon a waiter polls if no notification comes. Most other clients do not publish their releases. */
#define POLL_UNSUBSCRIBED (50 * MILLISECOND)
#define POLL_FOREIGN (100 * MILLISECOND)
#define POLL_SUBSCRIBED (500 * MILLISECOND)

/* Returns the end, as stpcpy does. */
static char *write_round(char *out, const driver_request *request)
{
    if (!request->queue) {
        return write_number(out, request->round);
    }
    char round[NUMBER_SIZE];
    size_t digits = (size_t)(write_number(round, request->round) - round);
    out = write_number(out, (request->waited + request->lease) / MILLISECOND);
    memset(out, '0', ROUND_DIGITS - digits);
    return stpcpy(out + ROUND_DIGITS - digits, round);
}

static void add_take(script_batch *batch, const driver_request *request)
{
    const node_batch *target = batch->node_batch;
    script_claim claim;
    script_claim_of(batch->store->settings.identity, request, &claim);
    const char *listens = !request->queue ? " - " : target->node->subscriber.subscribed ? " 1 " : " 0 ";
    char parameters[NUMBER_SIZE + ROUND_DIGITS + 3 + sizeof claim.mode];
    stpcpy(stpcpy(write_round(parameters, request), listens), claim.mode);
    batch_add(batch, COMMAND("4", claim.keys.lock, claim.keys.queue, claim.keys.entries, claim.keys.ended,
                             claim.id.text, claim.holder, batch->store->lease_ms, parameters,
                             target->request.before_role ? "first" : NULL));
}

static void start_waiting(const script_batch *batch, driver_request *request, long long left_ms,
                          bool is_foreign)
{
    subscriber *subscriber = &batch->node_batch->node->subscriber;
    const nanos *sent = batch->data;
    subscriber_add_waiter(subscriber, request->name, is_foreign, clock_now() - *sent);
    nanos poll = !subscriber->subscribed ? POLL_UNSUBSCRIBED : is_foreign ? POLL_FOREIGN : POLL_SUBSCRIBED;
    request->poll_after = earlier(poll, left_ms < 0 ? NEVER : after(from_ms(left_ms), MILLISECOND));
}

static bool read_take(script_batch *batch, driver_request *request, const redisReply *reply)
{
    int64_t token = reply->type == REDIS_REPLY_INTEGER ? reply->integer : 0;
    if (reply->type == REDIS_REPLY_STRING) {
        cursor_number(&(cursor){reply->str, reply->len}, &token);
    }
    if (token > 0) {
        request->token = (uint64_t)token;
    } else if (reply->type == REDIS_REPLY_INTEGER && reply->integer < 0) {
        (void)describe_disagreement(&request->result, request->name, -(unsigned)reply->integer,
                                    request->mode.permits);
    } else if (reply->type == REDIS_REPLY_ARRAY && reply->elements == 2) {
        request->result.status = ONELOCK_BUSY;
        if (request->queue) {
            start_waiting(batch, request, reply->element[0]->integer, reply->element[1]->integer);
        }
    } else {
        return false;
    }
    return true;
}

void redis_take(void *store, driver_request *requests, size_t count, nanos deadline)
{
    /* Of add_take's command: the keys lock, entries and ended, the claim, the holder, and the lease. */
    static const merge_format format = {&script_take_many, {3, 5, 6, 7, 8}, .shared_word = 9};
    bool may_be_free = true;
    for (size_t i = 0; i < count; i++) {
        may_be_free &= requests[i].mode.kind == HOLD_EXCLUSIVE && requests[i].round <= 1;
    }
    script_batch batch = {store,
                          &script_take,
                          read_take,
                          add_take,
                          .data = &(nanos){clock_now()},
                          .needs_replicas = true,
                          .safe_on_replica = true,
                          .merge_format = may_be_free ? &format : NULL};
    batch_run(batch, requests, count, deadline);
}

bool read_held_or_lost(script_batch *batch, driver_request *request, const redisReply *reply)
{
    (void)batch;
    request->result.status = reply->integer > 0 ? ONELOCK_OK : ONELOCK_LOST;
    return reply->type == REDIS_REPLY_INTEGER;
}

static void add_renewal(script_batch *batch, const driver_request *request)
{
    script_claim claim;
    script_claim_of(batch->store->settings.identity, request, &claim);
    batch_add(batch, COMMAND("1", claim.keys.lock, claim.field, batch->store->lease_ms));
}

static bool read_renewal(script_batch *batch, driver_request *request, const redisReply *reply)
{
    (void)batch;
    if (reply->type != REDIS_REPLY_INTEGER) {
        return false;
    }
    if (reply->integer <= 0) {
        request->result.status = ONELOCK_LOST;
    } else if (request->mode.kind == HOLD_EXCLUSIVE) {
        /* A token is at least the server's time at its grant. If that time can step back, the release keeps
         * the last token of the handovers. */
        request->token_limit = (uint64_t)reply->integer;
    }
    return true;
}

void redis_renew(void *store, driver_request *requests, size_t count, nanos deadline)
{
    script_batch batch = {store, &script_renew, read_renewal, add_renewal, .needs_replicas = true};
    batch_run(batch, requests, count, deadline);
}

static void add_release(script_batch *batch, const driver_request *request)
{
    const redis_store *store = batch->store;
    script_claim claim;
    script_claim_of(store->settings.identity, request, &claim);
    const redis_keys *keys = &claim.keys;
    char fair_queue[REDIS_KEY_SIZE];
    /* In its place, the script accepts any key that is not a list. */
    bool has_fair_queue = !store->fair_queues_denied && fair_queue_of(keys->lock, fair_queue);
    char handovers[NUMBER_SIZE];
    write_number(handovers, request->handovers);
    const char *kind = channel_kind(store);
    bool has_options = request->unanswered_take || request->handovers;
    const char *guard_ms = request->unanswered_take ? store->lease_ms : "0";
    batch_add(batch, COMMAND("5", keys->lock, keys->queue, keys->entries, keys->ended,
                             has_fair_queue ? fair_queue : keys->ended, claim.field,
                             has_options ? guard_ms : kind, has_options ? handovers : NULL, kind));
}

static bool lacked_a_right(const driver_request *request)
{
    return request->result.status == ONELOCK_DENIED && !request->maybe_applied &&
           strstr(request->result.message, "NOPERM");
}

void redis_release(void *handle, driver_request *requests, size_t count, nanos deadline)
{
    redis_store *store = handle;
    /* Of add_release's command: the keys lock, entries and fair queue, and the field. */
    static const merge_format format = {&script_release_many, {3, 5, 7, 8}, .shared_word = 0};
    bool are_plain_holds = true;
    for (const driver_request *each = requests; each < requests + count; each++) {
        are_plain_holds &=
            each->mode.kind == HOLD_EXCLUSIVE && each->token && !each->unanswered_take && !each->handovers;
    }
    /* If a failover undoes a release, the key is only held until its lease ends. */
    script_batch batch = {
        store,       &script_release,         read_held_or_lost,
        add_release, .needs_replicas = false, .merge_format = are_plain_holds ? &format : NULL};
    bool names_fair_queues = !store->fair_queues_denied;
    batch_run(batch, requests, count, deadline);
    /* The server refuses a script if the account may not use one of its keys. */
    for (size_t first = 0, end = 0; names_fair_queues && first < count; first = ++end) {
        while (end < count && lacked_a_right(&requests[end])) {
            end++;
        }
        if (end > first) {
            store->fair_queues_denied = true;
            batch_run(batch, requests + first, end - first, deadline);
        }
    }
}

static void add_detach(script_batch *batch, const driver_request *request)
{
    const handle_identity *identity = batch->store->settings.identity;
    redis_keys keys;
    keys_of(request->name, &keys);
    char token[NUMBER_SIZE];
    char keep_ms[NUMBER_SIZE];
    write_number(token, (int64_t)request->token);
    write_number(keep_ms, (request->keep + MILLISECOND - 1) / MILLISECOND);
    batch_add(batch, COMMAND("1", keys.lock, claim_id_of(identity, request).text,
                             detached_id_of(identity, request).text, token, keep_ms));
}

void redis_detach(void *store, driver_request *request, nanos deadline)
{
    if (!request->keep) {
        redis_release(store, request, 1, deadline);
        return;
    }
    script_batch batch = {store, &script_detach, read_held_or_lost, add_detach, .needs_replicas = true};
    batch_run(batch, request, 1, deadline);
}
