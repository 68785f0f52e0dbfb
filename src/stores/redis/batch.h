/* One script, run for each of up to BATCH_MAX items, in one round trip to each server that has their keys. */
#ifndef ONELOCK_STORES_REDIS_BATCH_H
#define ONELOCK_STORES_REDIS_BATCH_H

#include "stores/redis/scripts.h"
#include "stores/redis/topology.h"

typedef struct script_batch script_batch;

typedef struct script_kind {
    const script *script;
    /* The lock's name, which decides the server. */
    const char *(*name)(const script_batch *batch, size_t index);
    /* Calls batch_add once. An item that is sent elsewhere is asked for again. */
    void (*ask)(script_batch *batch, size_t index);
    /* `reply` is NULL after `failure`, and then `sent` tells whether the script may have run. */
    void (*answer)(script_batch *batch, size_t index, const redisReply *reply);
    bool confirmed; /* replicas=N applies to it */
    /* As a handle's first request, it need not wait to learn the server's role: it does no harm on a replica,
     * and the core repeats it after a failure. */
    bool may_go_first;
} script_kind;

struct script_batch {
    struct redis_store *store;
    const script_kind *kind;
    void *items;
    size_t count;
    const char *payload; /* a last argument of any bytes, or NULL */
    size_t payload_size;

    /* Of the item that is being asked for or answered. */
    node *node;
    const onelock_error *failure;
    const onelock_error *unconfirmed; /* NULL unless too few replicas have what the script wrote */
    bool sent;
    bool before_role; /* it is sent before the server's role is known */
    bool not_primary; /* another server may be the primary */
    bool with_source;
    commands *commands;
};

void batch_run(script_batch *batch, nanos deadline);

/* `words` are the number of keys, the keys and the arguments, ended by NULL. */
void batch_add(script_batch *batch, const char *const *words);

/* For a reply that is missing, or not what the script returns. */
onelock_status batch_explain(const script_batch *batch, const redisReply *reply, onelock_error *error);

#endif
