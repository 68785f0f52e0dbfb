/* A redis:// handle, and running scripts on it. */
#ifndef ONELOCK_STORES_REDIS_REDIS_H
#define ONELOCK_STORES_REDIS_REDIS_H

#include "stores/redis/keys.h"
#include "stores/redis/pipeline.h"
#include "stores/redis/scripts.h"
#include "stores/redis/subscriber.h"

typedef struct redis_store {
    server server;
    pipeline pipeline;
    subscriber subscriber;
    nanos timeout;
    char lease_ms[24];
    char handle[33];                    /* random, in hex */
    char process[HOST_LENGTH_MAX + 24]; /* "PID HOST " */
} redis_store;

/* One script, run for each of up to BATCH_MAX items in one round trip. */
typedef struct script_batch script_batch;
struct script_batch {
    redis_store *store;
    const script *script;
    void *items;
    size_t count;
    /* Calls batch_add once. */
    void (*ask)(script_batch *batch, size_t index);
    /* `reply` is NULL after `failure`, and then `sent` tells whether the script may have run. */
    void (*answer)(script_batch *batch, size_t index, const redisReply *reply);

    const char *payload; /* a last argument of any bytes, or NULL */
    size_t payload_size;

    onelock_error failure;
    bool sent;
    bool with_source;
    commands commands;
};

void batch_run(script_batch *batch, nanos deadline);

/* `words` are the number of keys, the keys and the arguments, ended by NULL. */
void batch_add(script_batch *batch, const char *const *words);

/* For a reply that is missing, or not what the script returns. */
onelock_status batch_explain(const script_batch *batch, const redisReply *reply, onelock_error *error);

/* What the scripts are told of one request. */
typedef struct wording {
    redis_keys keys;
    char id[64];
    char mode[16];
    char holder[sizeof(redis_store){0}.process + ONELOCK_LABEL_MAX];
    char field[384];
} wording;

void word_request(const redis_store *store, const driver_request *request, wording *words);

/* ---- records.c ---- */

onelock_status redis_get_record(void *store, const char *name, bool holding, driver_record *record,
                                nanos deadline, onelock_error *error);
onelock_status redis_put_record(void *store, const driver_request *holder, const driver_record *record,
                                nanos deadline, onelock_error *error);
onelock_status redis_forget_record(void *store, const char *name, bool *found, nanos deadline,
                                   onelock_error *error);

/* ---- inspect.c ---- */

onelock_status redis_inspect(void *store, const char *name, driver_sink *sink, nanos deadline,
                             onelock_error *error);
onelock_status redis_list(void *store, const char *prefix, bool force, driver_sink *sink,
                          onelock_error *error);
onelock_status redis_break(void *store, const char *name, bool force, bool *broken, uint64_t *token,
                           nanos deadline, onelock_error *error);

#endif
