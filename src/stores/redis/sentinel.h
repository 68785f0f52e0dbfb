/* One sentinel, and what it says of the primary. */
#ifndef ONELOCK_STORES_REDIS_SENTINEL_H
#define ONELOCK_STORES_REDIS_SENTINEL_H

#include "net/peer_address.h"
#include "stores/redis/connection.h"

typedef struct address {
    char host[256];
    int port;
} address;

bool same_address(const address *one, const address *other);

typedef struct sentinel_answer {
    address primary;
    long long epoch; /* -1 if the account may not ask */
    /* Two addresses may lead to one sentinel. Its run id if it tells that, or else its numeric address. */
    peer_address identity;
    bool lists_peers;
    size_t peer_count; /* the other sentinels that it knows */
    size_t peers_down; /* those that it cannot reach */
} sentinel_answer;

typedef struct sentinel {
    address address;
    server server;
    connection connection;
    unsigned refused; /* a bit for each question that is not repeated on this connection */
    bool awaited;     /* its questions have been sent, and the replies are unread */
    sentinel_answer answer;

    /* The rest is for sentinels.c. */
    bool in_url;
    bool mentioned; /* by another, in this search */
    bool asked;     /* in this search */
    bool answered;
    unsigned failures; /* in a row */
    nanos retry_at;    /* 0 unless its last request failed */
} sentinel;

/* NULL when out of memory. */
sentinel *sentinel_new(const address *address, const login *login);
void sentinel_free(sentinel *sentinel);
void sentinel_disconnect(sentinel *sentinel);

/* Sends the questions if it is connected, so that several sentinels answer in one round trip. */
void sentinel_send_early(sentinel *sentinel, const char *primary_name);

/* Fills in its answer, and calls `note_peer` for each other sentinel that it knows. */
typedef void peer_visitor(const address *peer, void *data);
onelock_status sentinel_ask(sentinel *sentinel, const char *primary_name, peer_visitor *note_peer, void *data,
                            nanos deadline, onelock_error *error);

/* After an answer: whether there is a replica that it cannot reach. True also if it no longer answers. */
bool sentinel_misses_a_replica(sentinel *sentinel, const char *primary_name, nanos deadline);

#endif
