/* The connection on which a handle hears of hand-overs and of Redisson's releases, from one server. It starts
 * at the first wait there. */
#ifndef ONELOCK_STORES_REDIS_SUBSCRIBER_H
#define ONELOCK_STORES_REDIS_SUBSCRIBER_H

#include "stores/redis/connection.h"

#include <pthread.h>
#include <stdatomic.h>

/* Waits on foreign locks past this many are left with polling. */
enum {
    WATCHES_MAX = 256
};

/* A foreign lock's channel, kept for as long as waits on it keep asking. */
typedef struct watch {
    char *channel;
    char *name;
    nanos asked;
    bool subscribed;
} watch;

/* What a handle's subscribers have in common. */
typedef struct audience {
    driver_callbacks *host;
    nanos timeout;
    char channel[64];
    bool sharded; /* in a cluster, Redisson announces on a sharded channel if it can */
    bool
        confirms_offers; /* a waiter must ask for a lock that it is handed, so that the replicas confirm it */
} audience;

typedef struct subscriber {
    const server *server;
    const audience *audience;
    atomic_bool listening; /* the server has confirmed the subscription to the handle's channel */
    atomic_bool reconnecting;
    atomic_bool stopping;
    atomic_bool stopped;

    pthread_mutex_t mutex; /* guards the rest, and is not held while calling the host */
    bool started;
    pthread_t thread;
    int nudge; /* an eventfd */
    size_t watch_count;
    watch watches[WATCHES_MAX];
} subscriber;

void subscriber_init(subscriber *subscriber, const server *server, const audience *audience);
/* Does not wait. True once a close would not wait either. */
bool subscriber_stop(subscriber *subscriber);
void subscriber_close(subscriber *subscriber);

/* Replaces its connection, if it has one. Does not wait. */
void subscriber_reconnect(subscriber *subscriber);

/* Tells of a wait. With `foreign_lock`, the name's key, its Redisson channel is watched too. */
void subscriber_await(subscriber *subscriber, const char *name, const char *foreign_lock);

#endif
