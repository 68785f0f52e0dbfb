/* Asking sentinels which server is the primary. One thread uses this at a time.
 *
 * The primary is the server that more than half of all sentinels name. The sentinels in the URL list the
 * others. */
#ifndef ONELOCK_STORES_REDIS_SENTINEL_H
#define ONELOCK_STORES_REDIS_SENTINEL_H

#include "net/peer_address.h"
#include "stores/redis/connection.h"

enum {
    SENTINELS_MAX = 32
};

typedef struct sentinel_answer {
    address primary;
    long long epoch; /* -1 if the account may not read it */
    /* The sentinel's run id, or else its numeric address. Two addresses may lead to one sentinel. */
    peer_address identity;
    bool lists_peers;
    size_t peer_count; /* the other sentinels that it knows */
    size_t peers_down; /* how many of them it cannot reach */
} sentinel_answer;

typedef struct sentinel {
    server server;
    connection connection;
    unsigned refused_queries; /* a bit for each query that is not repeated on this connection */
    bool replies_pending;     /* the queries have been sent, and their replies are unread */
    sentinel_answer answer;
    bool in_url;
    unsigned failures; /* in a row */
    nanos retry_at;    /* 0 unless its last request failed */

    /* In the current search. */
    bool listed_by_peer;
    bool asked;
    bool answered;
} sentinel;

typedef struct sentinel_count {
    size_t total;
    size_t answered;
    size_t agreeing;     /* with the primary that was chosen */
    bool total_is_known; /* a sentinel has listed the others */
} sentinel_count;

typedef struct sentinel_set {
    const settings *settings;
    size_t size;
    sentinel *members[SENTINELS_MAX];
    address previous_primary;

    /* The result of the last search. */
    address primary;
    long long epoch;       /* the primary's config epoch; -1 if it is not known */
    bool primary_in_doubt; /* no server may be used until a search succeeds */
    sentinel_count count;
} sentinel_set;

/* ---- sentinel_client.c: the connection and the queries to each sentinel ---- */

/* Call sentinel_set_close afterwards, whatever it returns. All zeros may be closed too. */
onelock_status sentinel_set_open(sentinel_set *set, const settings *settings, const url *url,
                                 onelock_error *error);
void sentinel_set_close(sentinel_set *set);

/* Closes connections that have unread replies, and removes sentinels that no other one lists any more. */
void sentinel_set_prune(sentinel_set *set);

/* Sends the queries if the sentinel is connected, so that several sentinels answer in one round trip. */
void sentinel_send_early(const sentinel_set *set, sentinel *sentinel);

/* Fills in the sentinel's answer, and adds the sentinels that it lists to the set. */
onelock_status sentinel_ask(sentinel_set *set, sentinel *sentinel, nanos deadline, onelock_error *error);

/* After sentinel_ask: whether the sentinel cannot reach some replica. Also true if it does not answer. */
bool sentinel_has_replica_down(const sentinel_set *set, sentinel *sentinel, nanos deadline);

/* ---- sentinel_majority.c: choosing the primary from their answers ---- */

typedef enum search_kind {
    SEARCH_ROUTINE,       /* skips sentinels that did not answer a short time ago */
    SEARCH_AFTER_FAILURE, /* or when no primary is known */
    SEARCH_ALL            /* does not stop at a majority */
} search_kind;

onelock_status sentinels_find_primary(sentinel_set *set, search_kind kind, nanos deadline,
                                      onelock_error *error);

/* When to repeat a request that started at `began`, and has just failed that many times in a row. The backoff
 * is exponential, from twice the time that the request took, so only a timeout leads to a long delay. */
static inline nanos retry_time(nanos began, unsigned failures)
{
    nanos now = clock_now();
    return now + earlier(earlier(now - began, 10 * SECOND) << earlier(failures, 6), 10 * SECOND);
}

#endif
