/* redis://, where a lock is a hash at the key itself, as Redisson has it. */
#include "stores/redis/redis.h"

#include "base/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

/* How soon a waiter asks again unprompted. Most foreign clients announce no release. */
#define POLL_UNSUBSCRIBED (50 * MILLISECOND)
#define POLL_FOREIGN (100 * MILLISECOND)
#define POLL_BACKSTOP (500 * MILLISECOND)

static void redis_close(void *handle)
{
    redis_store *store = handle;
    topology_close(&store->topology);
    settings_free(&store->settings);
    free(store);
}

static onelock_status redis_open(const driver_setup *setup, void **handle, onelock_error *error)
{
    uint64_t random[2];
    if (getentropy(random, sizeof random) != 0) {
        return error_system(error, errno, "cannot get random bytes");
    }
    redis_store *store = calloc(1, sizeof *store);
    if (!store) {
        return error_no_memory(error);
    }
    store->timeout = setup->timeout;
    snprintf(store->handle, sizeof store->handle, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    snprintf(store->lease_ms, sizeof store->lease_ms, "%" PRId64, setup->lease / MILLISECOND);
    snprintf(store->process, sizeof store->process, "%" PRId64 " %.*s ", setup->identity->pid,
             (int)strcspn(setup->identity->host_name, " "), setup->identity->host_name);
    const char *prefix = url_get(setup->url, "prefix");
    snprintf(store->unused_key, sizeof store->unused_key, "%s%s", prefix ? prefix : "", store->handle);
    onelock_status status = settings_read(&store->settings, setup, error);
    if (status == ONELOCK_OK) {
        store->audience =
            (audience){setup->callbacks, setup->timeout, .sharded = store->settings.deployment == CLUSTER,
                       .confirms_offers = store->settings.replicas > 0};
        snprintf(store->audience.channel, sizeof store->audience.channel, "onelock:1:news:%s", store->handle);
        status = topology_open(&store->topology, &store->settings, &store->audience, setup->url, error);
    }
    if (status != ONELOCK_OK) {
        redis_close(store);
        return status;
    }
    *handle = store;
    return ONELOCK_OK;
}

void word_request(const redis_store *store, const driver_request *request, wording *words)
{
    keys_of(request->name, &words->keys);
    snprintf(words->id, sizeof words->id, "%s:%" PRIu64, store->handle, request->serial);
    stpcpy(stpcpy(words->holder, store->process), request->label);
    words->mode[0] = (char)request->mode.kind;
    words->mode[1] = '\0';
    if (request->mode.permits) {
        snprintf(words->mode + 1, sizeof words->mode - 1, "%" PRIu32, request->mode.permits);
    }
}

const char *word_field(const driver_request *request, wording *words)
{
    snprintf(words->field, sizeof words->field, "onelock:1:%s:%s %" PRIu64 " %s", words->mode, words->id,
             request->token, words->holder);
    return words->field;
}

static const driver_request *word_item(const script_batch *batch, size_t index, wording *words)
{
    const driver_request *request = (const driver_request *)batch->items + index;
    word_request(batch->store, request, words);
    return request;
}

static const char *name_request(const script_batch *batch, size_t index)
{
    return ((const driver_request *)batch->items)[index].name;
}

static void ask_take(script_batch *batch, size_t index)
{
    wording words;
    const driver_request *request = word_item(batch, index, &words);
    char terms[32];
    snprintf(terms, sizeof terms, "%" PRIu32 " %c %s", request->round,
             !request->queue                     ? '-'
             : batch->node->subscriber.listening ? '1'
                                                 : '0',
             words.mode);
    batch_add(batch, (const char *[]){"4", words.keys.lock, words.keys.queue, words.keys.places,
                                      words.keys.ended, words.id, words.holder, batch->store->lease_ms, terms,
                                      batch->before_role ? "first" : NULL, NULL});
}

static void ask_renew(script_batch *batch, size_t index)
{
    wording words;
    const driver_request *request = word_item(batch, index, &words);
    batch_add(batch, (const char *[]){"1", words.keys.lock, word_field(request, &words),
                                      batch->store->lease_ms, NULL});
}

static void ask_release(script_batch *batch, size_t index)
{
    wording words;
    const driver_request *request = word_item(batch, index, &words);
    const char *kind = channel_kind(batch->store);
    batch_add(batch, (const char *[]){"4", words.keys.lock, words.keys.queue, words.keys.places,
                                      words.keys.ended, word_field(request, &words),
                                      request->unanswered_take ? batch->store->lease_ms : kind, kind, NULL});
}

static void fail(const script_batch *batch, driver_request *request, const redisReply *reply)
{
    batch_explain(batch, reply, &request->result);
    /* A script that fails half-way keeps what it has written. */
    request->maybe_applied =
        reply ? reply->type != REDIS_REPLY_ERROR || strstr(reply->str, "user_script") : batch->sent;
}

/* A grant that is not confirmed is left for the core to release when the claim ends. A release from here
 * might arrive late, and remove the hold that the claim's next take had got. */
static void succeed_if_confirmed(const script_batch *batch, driver_request *request)
{
    request->maybe_applied = batch->unconfirmed;
    request->result.status =
        batch->unconfirmed ? error_copy(&request->result, batch->unconfirmed) : ONELOCK_OK;
}

static void await_turn(subscriber *subscriber, driver_request *request, long long left_ms, bool foreign)
{
    redis_keys keys;
    if (foreign) {
        keys_of(request->name, &keys);
    }
    subscriber_await(subscriber, request->name, foreign ? keys.lock : NULL);
    nanos poll = foreign ? POLL_FOREIGN : POLL_BACKSTOP;
    request->poll_after = earlier(subscriber->listening ? poll : POLL_UNSUBSCRIBED,
                                  left_ms < 0 ? NEVER : after(from_ms(left_ms), MILLISECOND));
}

static void answer_take(script_batch *batch, size_t index, const redisReply *reply)
{
    driver_request *request = (driver_request *)batch->items + index;
    if (reply && reply->type == REDIS_REPLY_INTEGER && reply->integer > 0) {
        succeed_if_confirmed(batch, request);
        request->token = batch->unconfirmed ? 0 : (uint64_t)reply->integer;
    } else if (reply && reply->type == REDIS_REPLY_INTEGER && reply->integer < 0) {
        (void)describe_disagreement(&request->result, request->name, -(unsigned)reply->integer,
                                    request->mode.permits);
    } else if (reply && reply->type == REDIS_REPLY_ARRAY && reply->elements == 2) {
        request->result.status = ONELOCK_BUSY;
        if (request->queue) {
            await_turn(&batch->node->subscriber, request, reply->element[0]->integer,
                       reply->element[1]->integer);
        }
    } else {
        fail(batch, request, reply);
    }
}

static void answer_held_or_lost(script_batch *batch, size_t index, const redisReply *reply)
{
    driver_request *request = (driver_request *)batch->items + index;
    if (reply && reply->type == REDIS_REPLY_INTEGER && reply->integer == 1) {
        succeed_if_confirmed(batch, request);
    } else if (reply && reply->type == REDIS_REPLY_INTEGER) {
        request->result.status = ONELOCK_LOST;
    } else {
        fail(batch, request, reply);
    }
}

static void answer_renew(script_batch *batch, size_t index, const redisReply *reply)
{
    driver_request *request = (driver_request *)batch->items + index;
    answer_held_or_lost(batch, index, reply);
    request->not_primary = request->result.status == ONELOCK_UNAVAILABLE && batch->not_primary;
}

static void redis_renew(void *store, driver_request *requests, size_t count, nanos deadline)
{
    static const script_kind renewal = {&script_renew, name_request, ask_renew, answer_renew,
                                        .confirmed = true};
    batch_run(&(script_batch){store, &renewal, requests, .count = count}, deadline);
}

static void redis_release(void *store, driver_request *requests, size_t count, nanos deadline)
{
    /* A release that a failover forgets only keeps the key until its lease ends. */
    static const script_kind release = {&script_release, name_request, ask_release, answer_held_or_lost,
                                        .confirmed = false};
    batch_run(&(script_batch){store, &release, requests, .count = count}, deadline);
}

static void redis_take(void *store, driver_request *requests, size_t count, nanos deadline)
{
    static const script_kind take = {&script_take, name_request,      ask_take,
                                     answer_take,  .confirmed = true, .may_go_first = true};
    batch_run(&(script_batch){store, &take, requests, .count = count}, deadline);
}

__attribute__((visibility("default"))) const driver onelock_driver = {
    .abi = DRIVER_ABI,
    .reach = REACH_NETWORK,
    .options = redis_options,
    .open = redis_open,
    .close = redis_close,
    .features = has_all_features,
    .checkup = redis_examine,
    .take = redis_take,
    .renew = redis_renew,
    .release = redis_release,
    .inspect = redis_inspect,
    .list = redis_list,
    .break_hold = redis_break,
    .get_record = redis_get_record,
    .put_record = redis_put_record,
    .forget_record = redis_forget_record,
};
