/* Inspecting, listing and breaking locks. */
#include "stores/redis/store.h"

#include <stdlib.h>

/* At the start of inspect.lua's reply. */
enum {
    SUMMARY_ITEMS = 7
};

/* Which keys to report. */
typedef enum filter {
    FILTER_NONE,
    FILTER_ONELOCK,
    FILTER_POSSIBLE_LOCKS /* also any string or hash that expires */
} filter;

typedef struct inspection {
    filter filter;
    driver_sink *sink;
} inspection;

static bool is_lock_type(const char *type)
{
    return strcmp(type, "hash") == 0 || strcmp(type, "string") == 0;
}

static void add_inspect(script_batch *batch, const driver_request *request)
{
    redis_keys keys;
    keys_of(request->name, &keys);
    const inspection *inspection = batch->data;
    batch_add(batch, COMMAND("3", keys.lock, keys.queue, keys.entries,
                             inspection->sink->add_claim ? "claims" : NULL));
}

static void add_claims(driver_sink *sink, const redisReply *reply)
{
    for (size_t i = SUMMARY_ITEMS; sink->add_claim && i + 3 <= reply->elements; i += 3) {
        redisReply *const *parts = reply->element + i;
        if (parts[2]->str) {
            holder_add_claim(sink, parts[0]->integer == 1, (cursor){parts[2]->str, parts[2]->len},
                             (onelock_claim){.since_ms = parts[1]->integer});
        }
    }
}

static bool read_inspect(script_batch *batch, driver_request *request, const redisReply *reply)
{
    const inspection *inspection = batch->data;
    redisReply *const *parts = reply->element;
    if (reply->type != REDIS_REPLY_ARRAY || reply->elements < SUMMARY_ITEMS || !parts[0]->str ||
        !parts[3]->str || !parts[4]->str || !parts[6]->str) {
        /* SCAN also returns keys that the account may not read. A listing leaves those out. */
        return inspection->filter != FILTER_NONE && reply->str && strstr(reply->str, "NOPERM") &&
               strstr(reply->str, "key");
    }
    const char *type = parts[0]->str;
    const char *mode = parts[6]->str;
    onelock_info info = {
        .key = request->name,
        .held = strcmp(type, "none") != 0,
        .token = strtoull(parts[3]->str, NULL, 10),
        .waiters = (size_t)parts[2]->integer,
        .holders = (size_t)parts[5]->integer,
        .shared = *mode == HOLD_SHARED,
        .permits = *mode == HOLD_PERMIT ? (uint32_t)strtoul(mode + 1, NULL, 10) : 0,
    };
    info.foreign = info.held && !info.token;
    info.remaining_ms = info.held ? parts[1]->integer : 0;
    info.since_ms = (int64_t)(info.token / 1000);
    holder holder = {0};
    holder_parse((cursor){parts[4]->str, parts[4]->len}, &holder);
    holder_describe(&holder, &info);
    if (inspection->filter == FILTER_NONE || info.token ||
        (inspection->filter == FILTER_POSSIBLE_LOCKS && info.remaining_ms >= 0 && is_lock_type(type))) {
        inspection->sink->add(inspection->sink, &info);
        add_claims(inspection->sink, reply);
    }
    return true;
}

static script_batch inspect_batch(redis_store *store, inspection *inspection)
{
    return (script_batch){store, &script_inspect, read_inspect, add_inspect, .data = inspection};
}

onelock_status redis_inspect(void *store, const char *name, driver_sink *sink, nanos deadline,
                             onelock_error *error)
{
    return batch_run_one(inspect_batch(store, &(inspection){FILTER_NONE, sink}), name, deadline, error);
}

typedef struct listing {
    redis_store *store;
    inspection inspection;
    size_t prefix_length;
    char pattern[2 * NAME_LENGTH_MAX + 2];
    driver_request requests[BATCH_MAX];
} listing;

static onelock_status inspect_keys(listing *listing, const redisReply *keys, onelock_error *error)
{
    for (size_t next = 0; next < keys->elements;) {
        size_t count = 0;
        while (next < keys->elements && count < BATCH_MAX) {
            const redisReply *key = keys->element[next++];
            size_t length = key->str ? name_length_in(key->str, key->len) : 0;
            if (length > 0 && length >= listing->prefix_length) {
                key->str[length] = '\0';
                listing->requests[count++].name = key->str;
            }
        }
        batch_run(inspect_batch(listing->store, &listing->inspection), listing->requests, count,
                  clock_now() + listing->store->settings.timeout);
        for (size_t i = 0; i < count; i++) {
            if (listing->requests[i].result.status != ONELOCK_OK) {
                return error_copy(error, &listing->requests[i].result);
            }
        }
    }
    return ONELOCK_OK;
}

static onelock_status scan_primary(node *primary, void *data, onelock_error *error)
{
    listing *listing = data;
    const char *by_type = listing->inspection.filter == FILTER_ONELOCK ? "TYPE" : NULL;
    char position[64] = "0";
    onelock_status status;
    do {
        redisReply *reply;
        pipeline_request scan = {.replies = &reply,
                                 .deadline = clock_now() + listing->store->settings.timeout};
        request_add(&scan,
                    COMMAND("SCAN", position, "MATCH", listing->pattern, "COUNT", "1000", by_type, "hash"),
                    (cursor){0});
        status = pipeline_call(&primary->requests, &scan, error);
        buffer_free(&scan.commands);
        if (status == ONELOCK_OK) {
            bool is_page = reply->type == REDIS_REPLY_ARRAY && reply->elements == 2 &&
                           reply->element[0]->str &&
                           cursor_copy((cursor){reply->element[0]->str, reply->element[0]->len}, position,
                                       sizeof position);
            status = is_page ? inspect_keys(listing, reply->element[1], error)
                             : describe_error_reply(reply, error);
        }
        freeReplyObject(reply);
    } while (status == ONELOCK_OK && strcmp(position, "0") != 0);
    return status;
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

onelock_status redis_list(void *handle, const char *prefix, bool force, driver_sink *sink,
                          onelock_error *error)
{
    redis_store *store = handle;
    listing *listing = calloc(1, sizeof *listing);
    if (!listing) {
        return error_no_memory(error);
    }
    listing->store = store;
    listing->inspection = (inspection){force ? FILTER_POSSIBLE_LOCKS : FILTER_ONELOCK, sink};
    listing->prefix_length = strlen(prefix);
    write_pattern(listing->pattern, prefix);
    onelock_status status = topology_each_primary(&store->topology, SEARCH_ROUTINE, scan_primary, listing,
                                                  clock_now() + store->settings.timeout, error);
    free(listing);
    return status;
}

static bool read_break(script_batch *batch, driver_request *request, const redisReply *reply)
{
    if (reply->type == REDIS_REPLY_STRING) {
        error_format(&request->result, ONELOCK_DENIED, 0,
                     KEY_FORMAT " is a %.20s that onelock did not write, so it was not removed%s",
                     request->name, reply->str,
                     is_lock_type(reply->str) ? ": force the break if it is another client's lock" : "");
    }
    *(long long *)batch->data = reply->integer;
    return reply->type == REDIS_REPLY_STRING || reply->type == REDIS_REPLY_INTEGER;
}

onelock_status redis_break(void *store, const char *name, bool force, bool *broken, uint64_t *token,
                           nanos deadline, onelock_error *error)
{
    redis_keys keys;
    keys_of(name, &keys);
    /* `ended` is usually absent, so passing it makes a cluster refuse the script while the slot is moving.
     * Otherwise the script would fail half-way, when it uses the lock's key after deleting it. */
    const char *const *words =
        COMMAND("4", keys.lock, keys.queue, keys.entries, keys.ended, force ? "1" : "0", channel_kind(store));
    long long result = 0;
    script_batch batch = {store, &script_break, read_break, .words = words, .data = &result};
    onelock_status status = batch_run_one(batch, name, deadline, error);
    *broken = result > 0;
    *token = result > 1 ? (uint64_t)result : 0;
    return status;
}
