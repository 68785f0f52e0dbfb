#include "stores/memcached/pool.h"

#include "base/error.h"
#include "base/thread.h"

#include <poll.h>
#include <stdlib.h>

/* A link that has been idle for this long is checked before it is used. */
#define CHECK_AFTER (2 * MILLISECOND)

/* After a failure to connect, callers share the connections that are open for this long. */
#define OPEN_BACKOFF SECOND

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

/* A server that has restarted never comes back, so one that does shows that the URL leads to several. Gives
 * the time at which this one was first met. */
static onelock_status note_server(link_pool *pool, const memcached_link *link, nanos began, nanos *met_at,
                                  onelock_error *error)
{
    pthread_mutex_lock(&pool->mutex);
    bool is_other = !same_server(link->server, pool->server);
    bool is_previous = is_other && same_server(link->server, pool->previous_server);
    bool is_late =
        is_previous && began <= pool->server_met_at; /* it may have answered before it was replaced */
    if (is_other && !is_late) {
        pool->previous_server = pool->server;
        pool->server = link->server;
        pool->server_met_at = link->greeted_at;
        close_idle_links(pool);
    }
    *met_at = pool->server_met_at;
    pthread_mutex_unlock(&pool->mutex);
    if (is_late) {
        return error_set(error, ONELOCK_UNAVAILABLE, "the server has just been replaced");
    }
    if (is_previous) {
        return error_set(
            error, ONELOCK_INVALID,
            "the URL leads to more than one server, and each would grant the same lock: name one");
    }
    return ONELOCK_OK;
}

/* Tokens build on the second in which the server started. If none is granted within that second, a restart
 * always brings a higher one. */
static onelock_status let_server_settle(const memcached_link *link, nanos met_at, nanos deadline,
                                        onelock_error *error)
{
    if (link->greeted - link->server.started >= UPTIME_AFTER_A_SECOND) {
        return ONELOCK_OK;
    }
    if (met_at + SECOND > deadline) {
        return error_set(error, ONELOCK_UNAVAILABLE,
                         "the server has only just started: try again in a second");
    }
    /* The end of this link would mean another process, which may have started in the same second. */
    if (socket_wait(link->fd, POLLIN, met_at + SECOND)) {
        return error_set(error, ONELOCK_UNAVAILABLE, "the server hung up");
    }
    return ONELOCK_OK;
}

static onelock_status open_link(link_pool *pool, nanos deadline, memcached_link **link, onelock_error *error)
{
    nanos began = clock_now();
    nanos met_at = 0;
    onelock_status status = link_open(pool->endpoint, pool->login, deadline, link, error);
    status = status == ONELOCK_OK ? note_server(pool, *link, began, &met_at, error) : status;
    status = status == ONELOCK_OK ? let_server_settle(*link, met_at, deadline, error) : status;
    if (status != ONELOCK_OK) {
        link_close(*link);
        *link = NULL;
    }
    return status;
}

static bool has_gone_stale(const memcached_link *link)
{
    return clock_now() - link->last_used > CHECK_AFTER && socket_wait(link->fd, POLLIN, 0);
}

/* The functions from here to pool_borrow are called with the mutex held. */

static bool has_open_links(const link_pool *pool)
{
    return pool->idle_count > 0 || pool->lent > pool->opening;
}

static bool must_wait(const link_pool *pool, bool urgent)
{
    if (!urgent && (pool->lent >= LINKS_MAX || pool->urgent_waiters > 0)) {
        return true;
    }
    return pool->idle_count == 0 && has_open_links(pool) && pool->open_failed_at &&
           clock_now() < pool->open_failed_at + OPEN_BACKOFF;
}

static bool await_turn(link_pool *pool, bool urgent, nanos deadline)
{
    if (!must_wait(pool, urgent)) {
        return true;
    }
    pool->urgent_waiters += urgent;
    while (must_wait(pool, urgent) && wait_until(&pool->returned, &pool->mutex, deadline)) {
    }
    pool->urgent_waiters -= urgent;
    if (urgent) {
        pthread_cond_broadcast(&pool->returned);
    }
    return !must_wait(pool, urgent);
}

/* In place of one that was lent. A full server may leave it unanswered, so time is kept for using another. */
static onelock_status replace_link(link_pool *pool, nanos deadline, memcached_link **link,
                                   onelock_error *error)
{
    pool->opening++;
    nanos now = clock_now();
    deadline = has_open_links(pool) ? now + (deadline - now) / 2 : deadline;
    pthread_mutex_unlock(&pool->mutex);
    onelock_status status = open_link(pool, deadline, link, error);
    pthread_mutex_lock(&pool->mutex);
    pool->opening--;
    pool->open_failed_at = status == ONELOCK_OK ? 0 : clock_now();
    if (status != ONELOCK_OK) {
        pool->lent--;
        pthread_cond_broadcast(&pool->returned);
    }
    return status;
}

onelock_status pool_borrow(link_pool *pool, bool urgent, nanos deadline, memcached_link **link,
                           onelock_error *error)
{
    onelock_status status;
    pthread_mutex_lock(&pool->mutex);
    for (;;) {
        if (!await_turn(pool, urgent, deadline)) {
            status = error_set(error, ONELOCK_UNAVAILABLE, "no answer in time on any of %zu connections",
                               pool->lent);
            break;
        }
        pool->lent++;
        *link = pool->idle_count ? pool->idle[--pool->idle_count] : NULL;
        if (*link) {
            pthread_mutex_unlock(&pool->mutex);
            if (!has_gone_stale(*link)) {
                return ONELOCK_OK;
            }
            link_close(*link);
            *link = NULL;
            pthread_mutex_lock(&pool->mutex);
        }
        status = replace_link(pool, deadline, link, error);
        bool is_shortage = status == ONELOCK_UNAVAILABLE || status == ONELOCK_EXHAUSTED;
        if (!is_shortage || !has_open_links(pool) || clock_now() >= deadline) {
            break;
        }
    }
    pthread_mutex_unlock(&pool->mutex);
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
    } else if (pool->idle_count < LINKS_MAX && same_server(link->server, pool->server)) {
        pool->idle[pool->idle_count++] = link;
        link = NULL;
    }
    /* While connections are short, not every waiter may take this one. */
    (pool->open_failed_at || pool->urgent_waiters ? pthread_cond_broadcast
                                                  : pthread_cond_signal)(&pool->returned);
    pthread_mutex_unlock(&pool->mutex);
    link_close(link);
}
