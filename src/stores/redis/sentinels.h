/* Asking sentinels which server is the primary. One thread uses this at a time.
 *
 * The primary is the one that more than half of all sentinels name. Those that the URL lists tell of the
 * others. */
#ifndef ONELOCK_STORES_REDIS_SENTINELS_H
#define ONELOCK_STORES_REDIS_SENTINELS_H

#include "stores/redis/sentinel.h"
#include "stores/redis/settings.h"

enum {
    SENTINELS_MAX = 32
};

typedef enum search_kind {
    SEARCH_ROUTINE,       /* skips sentinels that were silent a short time ago */
    SEARCH_AFTER_FAILURE, /* or with no known primary */
    SEARCH_ALL            /* does not stop at a majority */
} search_kind;

typedef struct sentinel_count {
    size_t total;
    size_t answered;
    size_t agreeing;     /* with the primary that was chosen */
    bool total_is_known; /* a sentinel has listed the others */
} sentinel_count;

typedef struct sentinels {
    const settings *settings;
    size_t known_count;
    sentinel *known[SENTINELS_MAX];
    address replaced; /* the primary before this one */
    long long epoch;  /* the config epoch of this one; -1 if it is not known */

    /* What the last call found. */
    address primary;
    bool primary_in_doubt; /* no server may be used until a call succeeds */
    sentinel_count count;
} sentinels;

/* Call sentinels_close afterwards, whatever it returns. All zeros may be closed too. */
onelock_status sentinels_open(sentinels *sentinels, const settings *settings, const url *url,
                              onelock_error *error);
void sentinels_close(sentinels *sentinels);

onelock_status sentinels_ask(sentinels *sentinels, search_kind kind, nanos deadline, onelock_error *error);

/* When to repeat a request that began then and has just failed, that many times in a row. The backoff is
 * exponential, from twice the time that it took, so that only silence leads to a long pause. */
static inline nanos retry_time(nanos began, unsigned failures)
{
    nanos now = clock_now();
    return now + earlier(earlier(now - began, 10 * SECOND) << earlier(failures, 6), 10 * SECOND);
}

#endif
