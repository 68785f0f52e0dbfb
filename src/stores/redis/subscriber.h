/* The connection on which a handle hears of hand-overs and of Redisson's releases. It starts at the first
 * wait. */
#ifndef ONELOCK_STORES_REDIS_SUBSCRIBER_H
#define ONELOCK_STORES_REDIS_SUBSCRIBER_H

#include "stores/redis/server.h"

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

typedef struct subscriber {
    const server *server;
    driver_host *host;
    nanos timeout;
    char channel[64];
    atomic_bool listening; /* the server has confirmed the subscription to `channel` */
    atomic_bool stopping;

    pthread_mutex_t mutex; /* guards the rest, and is not held while calling the host */
    bool started;
    pthread_t thread;
    int nudge; /* an eventfd */
    size_t watch_count;
    watch watches[WATCHES_MAX];
} subscriber;

void subscriber_init(subscriber *subscriber, const server *server, const driver_setup *setup,
                     const char *handle);
void subscriber_close(subscriber *subscriber);

/* Tells of a wait. With `foreign_lock`, the name's key, its Redisson channel is watched too. */
void subscriber_await(subscriber *subscriber, const char *name, const char *foreign_lock);

#endif
