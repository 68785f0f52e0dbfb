/* A handle's connections to one store. Any of them can serve any request.
 *
 * A holder must never depend on a new connection. So when one cannot be opened, requests share those that are
 * open, and urgent requests, which are renewals, go first. */
#ifndef ONELOCK_NET_CONNECTION_POOL_H
#define ONELOCK_NET_CONNECTION_POOL_H

#include "base/semaphore.h"

#include <onelock.h>

enum {
    POOL_CONNECTIONS_MAX = 20 /* at least max_requests + max_urgent */
};

typedef enum connection_state {
    CONNECTION_READY,
    CONNECTION_BROKEN,
    /* Its reply is late, and it may be dead. It is kept only if it is the last one, and is used only while no
     * other can be opened. */
    CONNECTION_LATE
} connection_state;

/* One use of a connection. The caller sets the first three members. */
typedef struct pool_request {
    bool urgent;
    nanos deadline;
    void *data; /* for the pool's functions */

    void *connection;
    bool is_new;
    bool has_others;   /* for `open`: other connections are open */
    bool fail_at_once; /* a failed `open` may set it: do not wait for another connection */
} pool_request;

/* The functions run without the pool's mutex. */
typedef struct connection_pool_config {
    size_t max_requests; /* at a time */
    size_t max_urgent;   /* counted separately, so that many other requests cannot delay a renewal */
    nanos open_backoff;  /* after a failure to connect, how long to share the connections that are open */
    /* Sets request->connection on success. */
    onelock_status (*open)(void *context, pool_request *request, onelock_error *error);
    /* Optional: whether request->connection, which has been idle or late, can serve this request. */
    connection_state (*check)(void *context, pool_request *request);
    void (*close)(void *connection);
} connection_pool_config;

typedef struct connection_pool {
    connection_pool_config config;
    void *context;

    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t changed;
    semaphore requests;
    semaphore urgent_requests;
    semaphore turn; /* keeps the order of the requests that wait for an open connection */
    /* After a failure, only one request of each kind connects at a time. */
    semaphore connecting;
    semaphore urgent_connecting;
    size_t urgent_waiting;
    bool failed_to_connect;
    nanos open_after;
    size_t open_count; /* idle, in use or late */
    size_t idle_count;
    void *idle[POOL_CONNECTIONS_MAX];
    void *late;
} connection_pool;

void pool_init(connection_pool *pool, const connection_pool_config *config, void *context);

/* No connection may be in use. */
void pool_close(connection_pool *pool);

/* Sets request->connection. After a success, pool_return must follow. `error` is not NULL. */
onelock_status pool_borrow(connection_pool *pool, pool_request *request, onelock_error *error);
void pool_return(connection_pool *pool, const pool_request *request, connection_state state);

/* Call it when one connection has broken, and the cause has probably broken the others too. */
void pool_close_idle(connection_pool *pool);

/* Removes an idle connection from the pool and gives it to the caller, if no request is under way. Else NULL.
 * The last connection stays if `needs_one` says so, which runs under the pool's mutex. */
void *pool_take_spare(connection_pool *pool, bool (*needs_one)(const void *context));

#endif
