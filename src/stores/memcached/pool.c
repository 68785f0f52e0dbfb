#include "stores/memcached/pool.h"

#include "base/error.h"
#include "base/thread.h"

#include <poll.h>
#include <stdlib.h>

/* A link that has been idle for this long is checked before it is used. */
#define CHECK_AFTER (2 * MILLISECOND)

/* The server counts its uptime from 2, and its first tick may come at once. */
enum {
    UPTIME_AFTER_A_SECOND = 4
};

void pool_init(link_pool *pool)
{
    *pool = (link_pool){0};
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->returned, NULL);
}

static void close_idle_links(link_pool *pool)
{
    while (pool->idle_count > 0) {
        link_close(pool->idle[--pool->idle_count]);
    }
}

void pool_close(link_pool *pool)
{
    close_idle_links(pool);
    endpoint_free(pool->endpoint);
    if (pool->login) {
        explicit_bzero(pool->login, strlen(pool->login));
    }
    free(pool->login);
}

/* Tokens build on the second in which the server started. If none is granted within that second, a restart
 * always brings a higher one. */
static onelock_status let_server_settle(link_pool *pool, const memcached_link *link, nanos deadline,
                                        onelock_error *error)
{
    if (link->greeted - link->started >= UPTIME_AFTER_A_SECOND) {
        return ONELOCK_OK;
    }
    pthread_mutex_lock(&pool->mutex);
    if (pool->server_started != link->started) {
        pool->server_started = link->started;
        pool->server_settles = link->greeted_at + SECOND;
    }
    nanos settles = pool->server_settles;
    pthread_mutex_unlock(&pool->mutex);
    if (settles > deadline) {
        return error_set(error, ONELOCK_UNAVAILABLE,
                         "the server has only just started: try again in a second");
    }
    /* The end of this link would mean another process, which may have started in the same second. */
    if (net_await(link->fd, POLLIN, settles)) {
        return error_set(error, ONELOCK_UNAVAILABLE, "the server hung up");
    }
    return ONELOCK_OK;
}

static bool has_gone_stale(const memcached_link *link)
{
    return clock_now() - link->last_used > CHECK_AFTER && net_await(link->fd, POLLIN, 0);
}

onelock_status pool_borrow(link_pool *pool, bool urgent, nanos deadline, memcached_link **link,
                           onelock_error *error)
{
    pthread_mutex_lock(&pool->mutex);
    while (!urgent && pool->lent >= LINKS_MAX) {
        if (!wait_until(&pool->returned, &pool->mutex, deadline)) {
            pthread_mutex_unlock(&pool->mutex);
            return error_set(error, ONELOCK_UNAVAILABLE, "no answer in time on any of %d connections",
                             LINKS_MAX);
        }
    }
    pool->lent++;
    *link = pool->idle_count ? pool->idle[--pool->idle_count] : NULL;
    pthread_mutex_unlock(&pool->mutex);
    if (*link && !has_gone_stale(*link)) {
        return ONELOCK_OK;
    }
    link_close(*link);
    *link = NULL;
    onelock_status status = link_open(pool->endpoint, pool->login, deadline, link, error);
    status = status == ONELOCK_OK ? let_server_settle(pool, *link, deadline, error) : status;
    if (status != ONELOCK_OK) {
        pool_return(pool, *link, false);
    }
    return status;
}

void pool_return(link_pool *pool, memcached_link *link, bool sound)
{
    if (sound) {
        link_trim(link);
        link->last_used = clock_now();
    }
    pthread_mutex_lock(&pool->mutex);
    pool->lent--;
    if (!sound) {
        /* What ended one connection has most likely ended all. */
        close_idle_links(pool);
    } else if (pool->idle_count < LINKS_MAX) {
        pool->idle[pool->idle_count++] = link;
        link = NULL;
    }
    pthread_cond_signal(&pool->returned);
    pthread_mutex_unlock(&pool->mutex);
    link_close(link);
}
