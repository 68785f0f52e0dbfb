/* Checking a Redis deployment, one primary at a time. */
#ifndef ONELOCK_STORES_REDIS_EXAMINE_H
#define ONELOCK_STORES_REDIS_EXAMINE_H

#include "stores/redis/redis.h"

typedef enum finding {
    EVICTS,
    WRONG_ROLE,
    WRONG_SCHEME,
    SEVERAL_ADDRESSES,
    TOO_FEW_REPLICAS,
    UNCONFIRMED_REPLICAS,
    FORGETS,
    LACKS_RIGHTS,
    LACKS_COMMANDS,
    LIMITS_REPLIES,
    CLOSES_IDLE_CONNECTIONS,
    READS_WHEN_DOWN,
    IGNORES_MIN_REPLICAS,
    UNCHECKED_ROLE,
    UNCHECKED_EVICTION,
    UNCHECKED_PERSISTENCE,
    UNCHECKED_REPLICAS,
    UNCHECKED_CONFIG,
    UNCHECKED_RIGHTS,
    FINDING_COUNT
} finding;

typedef struct examination {
    const redis_store *store;
    driver_checkup *checkup;
    size_t primaries;
    char addresses[400];
    bool found[FINDING_COUNT];
    connection connection; /* of its own, because it subscribes */
    onelock_error failure;
} examination;

/* A cluster's primaries are usually set up alike, so each finding is told once. */
static inline bool is_new_finding(examination *examination, finding finding)
{
    bool is_new = !examination->found[finding];
    examination->found[finding] = true;
    return is_new;
}

#define warn_once(examination, finding, ...)                                                                 \
    (is_new_finding(examination, finding) ? checkup_warn((examination)->checkup, __VA_ARGS__) : (void)0)
#define skip_once(examination, finding, ...)                                                                 \
    (is_new_finding(examination, finding) ? checkup_skip((examination)->checkup, __VA_ARGS__) : (void)0)

/* NULL after any failure of the connection. */
redisReply *examine_ask(examination *examination, const char *const *words);

void examine_settings(examination *examination);
/* The connection takes no other command afterwards. */
void examine_rights(examination *examination);

#endif
