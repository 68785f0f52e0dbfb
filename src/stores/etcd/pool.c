#include "stores/etcd/pool.h"

#include "base/thread.h"

void pool_init(pool *pool)
{
    *pool = (struct pool){.mutex = PTHREAD_MUTEX_INITIALIZER,
                          .has_room = PTHREAD_COND_INITIALIZER,
                          .has_idle = PTHREAD_COND_INITIALIZER};
}

void pool_close(pool *pool)
{
    while (pool->idle_count > 0) {
        channel_close(pool->idle[--pool->idle_count]);
    }
}

static channel *take_idle(pool *pool, bool urgent)
{
    return pool->idle_count > 0 && (urgent || !pool->urgent_waiting) ? pool->idle[--pool->idle_count] : NULL;
}

bool pool_enter(pool *pool, bool urgent, nanos deadline, channel **channel)
{
    pthread_mutex_lock(&pool->mutex);
    bool admitted;
    while (!(admitted = urgent || pool->users < CHANNELS_MAX) &&
           wait_until(&pool->has_room, &pool->mutex, deadline)) {
    }
    pool->users += admitted;
    *channel = admitted ? take_idle(pool, urgent) : NULL;
    pthread_mutex_unlock(&pool->mutex);
    return admitted;
}

void pool_leave(pool *pool, channel *channel)
{
    pthread_mutex_lock(&pool->mutex);
    pool->users--;
    if (channel && pool->idle_count < CHANNELS_MAX) {
        pool->idle[pool->idle_count++] = channel;
        channel = NULL;
    }
    pthread_cond_signal(&pool->has_room);
    pthread_cond_broadcast(&pool->has_idle);
    pthread_mutex_unlock(&pool->mutex);
    channel_close(channel);
}

channel *pool_await_idle(pool *pool, bool urgent, nanos deadline)
{
    pthread_mutex_lock(&pool->mutex);
    pool->waiting++;
    pool->urgent_waiting += urgent;
    channel *channel;
    while (!(channel = take_idle(pool, urgent)) && (pool->idle_count > 0 || pool->users > pool->waiting) &&
           wait_until(&pool->has_idle, &pool->mutex, deadline)) {
    }
    pool->waiting--;
    pool->urgent_waiting -= urgent;
    pthread_mutex_unlock(&pool->mutex);
    return channel;
}
