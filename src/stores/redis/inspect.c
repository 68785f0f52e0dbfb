/* Looking at Redis locks, and breaking them. */
#include "base/error.h"
#include "stores/redis/redis.h"
#include "stores/redis/texts.h"

#include <stdlib.h>
#include <string.h>

typedef enum selection {
    SELECT_ANY,
    SELECT_OURS,
    SELECT_LOCK_LIKE /* also a string or hash that expires */
} selection;

typedef struct survey {
    const char *names[BATCH_MAX];
    size_t count;
    selection selection;
    driver_sink *sink;
    onelock_status status;
    onelock_error *error;
} survey;

static const char *name_surveyed(const script_batch *batch, size_t index)
{
    return ((const survey *)batch->items)->names[index];
}

static void ask_inspect(script_batch *batch, size_t index)
{
    redis_keys keys;
    keys_of(name_surveyed(batch, index), &keys);
    batch_add(batch, (const char *[]){"3", keys.lock, keys.queue, keys.places, NULL});
}

static void answer_inspect(script_batch *batch, size_t index, const redisReply *reply)
{
    survey *survey = batch->items;
    if (!reply || reply->type != REDIS_REPLY_ARRAY || reply->elements != 7 || !reply->element[6]->str ||
        !reply->element[0]->str || !reply->element[3]->str || !reply->element[4]->str) {
        /* An account may scan keys that it may not read, and those are not its locks. */
        bool hidden = reply && survey->selection != SELECT_ANY && reply->str &&
                      strstr(reply->str, "NOPERM") && strstr(reply->str, "key");
        survey->status = hidden ? survey->status : batch_explain(batch, reply, survey->error);
        return;
    }
    const char *type = reply->element[0]->str;
    const char *mode = reply->element[6]->str;
    onelock_info info = {
        .key = survey->names[index],
        .held = strcmp(type, "none") != 0,
        .token = strtoull(reply->element[3]->str, NULL, 10),
        .waiters = (size_t)reply->element[2]->integer,
        .holders = (size_t)reply->element[5]->integer,
        .shared = *mode == HOLD_SHARED,
        .permits = *mode == HOLD_PERMIT ? (uint32_t)strtoul(mode + 1, NULL, 10) : 0,
    };
    info.foreign = info.held && !info.token;
    info.remaining_ms = info.held ? reply->element[1]->integer : 0;
    info.since_ms = (int64_t)(info.token / 1000);
    parse_holder(reply->element[4]->str, &info);
    bool lock_like = info.remaining_ms >= 0 && (strcmp(type, "hash") == 0 || strcmp(type, "string") == 0);
    if (survey->selection == SELECT_ANY || info.token ||
        (survey->selection == SELECT_LOCK_LIKE && lock_like)) {
        survey->sink->add(survey->sink, &info);
    }
}

static onelock_status run_survey(redis_store *store, survey *survey, nanos deadline)
{
    static const script_kind inspection = {&script_inspect, name_surveyed, ask_inspect, answer_inspect,
                                           .confirmed = false};
    batch_run(&(script_batch){store, &inspection, survey, .count = survey->count}, deadline);
    survey->count = 0;
    return survey->status;
}

onelock_status redis_inspect(void *store, const char *name, driver_sink *sink, nanos deadline,
                             onelock_error *error)
{
    return run_survey(store, &(survey){{name}, 1, SELECT_ANY, sink, ONELOCK_OK, error}, deadline);
}

static onelock_status survey_page(redis_store *store, const redisReply *page, const char *prefix,
                                  survey *survey)
{
    for (size_t i = 0; i < page->elements && survey->status == ONELOCK_OK; i++) {
        const redisReply *key = page->element[i];
        size_t length = key->str ? name_length_in(key->str, key->len) : 0;
        if (length > 0 && length >= strlen(prefix)) {
            key->str[length] = '\0';
            survey->names[survey->count++] = key->str;
        }
        if (survey->count == BATCH_MAX || i + 1 == page->elements) {
            run_survey(store, survey, clock_now() + store->timeout);
        }
    }
    return survey->status;
}

static void write_pattern(char *pattern, const char *prefix)
{
    for (; *prefix; prefix++) {
        if (strchr("*?[]\\", *prefix)) {
            *pattern++ = '\\';
        }
        *pattern++ = *prefix;
    }
    stpcpy(pattern, "*");
}

typedef struct listing {
    redis_store *store;
    const char *prefix;
    survey survey;
} listing;

static onelock_status scan_primary(node *primary, void *data, onelock_error *error)
{
    listing *listing = data;
    redis_store *store = listing->store;
    char pattern[2 * NAME_LENGTH_MAX + 2];
    write_pattern(pattern, listing->prefix);
    const char *only = listing->survey.selection == SELECT_OURS ? "TYPE" : NULL;
    char cursor[64] = "0";
    onelock_status status;
    do {
        redisReply *reply;
        status = pipeline_ask(
            &primary->requests,
            (const char *[]){"SCAN", cursor, "MATCH", pattern, "COUNT", "1000", only, "hash", NULL}, &reply,
            clock_now() + store->timeout, error);
        if (status != ONELOCK_OK) {
            return status;
        }
        if (reply->type == REDIS_REPLY_ARRAY && reply->elements == 2 && reply->element[0]->str &&
            reply->element[0]->len < sizeof cursor) {
            stpcpy(cursor, reply->element[0]->str);
            status = survey_page(store, reply->element[1], listing->prefix, &listing->survey);
        } else {
            status = server_refusal(reply, error);
        }
        freeReplyObject(reply);
    } while (status == ONELOCK_OK && strcmp(cursor, "0") != 0);
    return status;
}

onelock_status redis_list(void *handle, const char *prefix, bool force, driver_sink *sink,
                          onelock_error *error)
{
    redis_store *store = handle;
    listing listing = {
        store, prefix, {.selection = force ? SELECT_LOCK_LIKE : SELECT_OURS, .sink = sink, .error = error}};
    return topology_each_primary(&store->topology, SEARCH_ROUTINE, scan_primary, &listing,
                                 clock_now() + store->timeout, error);
}

typedef struct breaking {
    const char *name;
    bool force;
    long long outcome;
    onelock_status status;
    onelock_error *error;
} breaking;

static const char *name_broken(const script_batch *batch, size_t index)
{
    return ((const breaking *)batch->items)[index].name;
}

static void ask_break(script_batch *batch, size_t index)
{
    const breaking *breaking = (struct breaking *)batch->items + index;
    redis_keys keys;
    keys_of(breaking->name, &keys);
    /* It has no use for the last key, whose absence keeps it from starting in a slot that is moving. There it
     * would be stopped half-way, at the key that it has deleted. */
    batch_add(batch, (const char *[]){"4", keys.lock, keys.queue, keys.places, keys.ended,
                                      breaking->force ? "1" : "0", channel_kind(batch->store), NULL});
}

static void answer_break(script_batch *batch, size_t index, const redisReply *reply)
{
    breaking *breaking = (struct breaking *)batch->items + index;
    if (reply && reply->type == REDIS_REPLY_INTEGER) {
        breaking->outcome = reply->integer;
    } else if (reply && reply->type == REDIS_REPLY_STRING) {
        bool forcible = strcmp(reply->str, "hash") == 0 || strcmp(reply->str, "string") == 0;
        breaking->status = error_set(
            breaking->error, ONELOCK_DENIED,
            KEY_FORMAT " is a %.20s that onelock did not write, and was left alone%s", breaking->name,
            reply->str, forcible ? ": force the break if it is another client's lock" : "");
    } else {
        breaking->status = batch_explain(batch, reply, breaking->error);
    }
}

onelock_status redis_break(void *store, const char *name, bool force, bool *broken, uint64_t *token,
                           nanos deadline, onelock_error *error)
{
    breaking breaking = {.name = name, .force = force, .error = error};
    static const script_kind kind = {&script_break, name_broken, ask_break, answer_break, .confirmed = false};
    batch_run(&(script_batch){store, &kind, &breaking, .count = 1}, deadline);
    *broken = breaking.outcome > 0;
    *token = breaking.outcome > 1 ? (uint64_t)breaking.outcome : 0;
    return breaking.status;
}
