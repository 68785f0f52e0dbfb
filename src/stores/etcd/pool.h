/* A handle's channels, and the limit on how many are in use. */
#ifndef ONELOCK_STORES_ETCD_POOL_H
#define ONELOCK_STORES_ETCD_POOL_H

#include "stores/etcd/channel.h"

#include <pthread.h>

enum {
    CHANNELS_MAX = 16
};

typedef struct pool {
    pthread_mutex_t mutex; /* guards the rest, and is never held during I/O */
    pthread_cond_t has_room;
    pthread_cond_t has_idle;
    size_t users;
    size_t waiting; /* of the users, in pool_await_idle */
    size_t urgent_waiting;
    size_t idle_count;
    channel *idle[CHANNELS_MAX];
} pool;

void pool_init(pool *pool);
void pool_close(pool *pool);

/* Waits for room, unless the call is urgent. Gives the idle channel that was used last, or NULL. Unless it
 * returns false, pool_leave must follow. */
bool pool_enter(pool *pool, bool urgent, nanos deadline, channel **channel);
/* `channel` may be NULL. */
void pool_leave(pool *pool, channel *channel);

/* For a user that cannot open a channel: waits for another user's. Urgent calls go first. NULL at the
 * deadline, or if there is none to wait for. */
channel *pool_await_idle(pool *pool, bool urgent, nanos deadline);

#endif
