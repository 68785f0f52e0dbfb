/* A redis:// handle. */
#ifndef ONELOCK_STORES_REDIS_REDIS_H
#define ONELOCK_STORES_REDIS_REDIS_H

#include "stores/redis/batch.h"
#include "stores/redis/keys.h"

typedef struct redis_store {
    settings settings;
    audience audience;
    topology topology;
    nanos timeout;
    char lease_ms[24];
    char handle[33];                          /* random, in hex */
    char process[HOST_LENGTH_MAX + 24];       /* "PID HOST " */
    char unused_key[ONELOCK_PREFIX_MAX + 33]; /* under the prefix, to try the account's rights on */
} redis_store;

/* The last argument of a script that may announce a release. */
static inline const char *channel_kind(const redis_store *store)
{
    return store->audience.sharded ? "sharded" : NULL;
}

/* What the scripts are told of one request. */
typedef struct wording {
    redis_keys keys;
    char id[64];
    char mode[16];
    char holder[sizeof(redis_store){0}.process + ONELOCK_LABEL_MAX];
    char field[384];
} wording;

void word_request(const redis_store *store, const driver_request *request, wording *words);
/* After that: the hold's field in the lock's hash. */
const char *word_field(const driver_request *request, wording *words);

/* ---- records.c ---- */

onelock_status redis_get_record(void *store, const char *name, bool holding, driver_record *record,
                                nanos deadline, onelock_error *error);
onelock_status redis_put_record(void *store, const driver_request *holder, const driver_record *record,
                                nanos deadline, onelock_error *error);
onelock_status redis_forget_record(void *store, const char *name, bool *found, nanos deadline,
                                   onelock_error *error);

/* ---- examine.c ---- */

onelock_status redis_examine(void *store, driver_checkup *checkup, onelock_error *error);

/* ---- inspect.c ---- */

onelock_status redis_inspect(void *store, const char *name, driver_sink *sink, nanos deadline,
                             onelock_error *error);
onelock_status redis_list(void *store, const char *prefix, bool force, driver_sink *sink,
                          onelock_error *error);
onelock_status redis_break(void *store, const char *name, bool force, bool *broken, uint64_t *token,
                           nanos deadline, onelock_error *error);

#endif
