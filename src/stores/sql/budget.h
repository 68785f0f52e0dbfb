/* Keeps waiters from using up the server's connections. While connections are scarce a waiter keeps none
 * open: it connects for each poll, and polls seldom. */
#ifndef ONELOCK_STORES_SQL_BUDGET_H
#define ONELOCK_STORES_SQL_BUDGET_H

#include "stores/sql/session.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct budget {
    atomic_bool may_keep; /* connections, by the last count */
    _Atomic int64_t
        waiters; /* of all clients, by the last count; 0 if there were too few connections for many */
    _Atomic nanos next_count;
    _Atomic nanos next_poll; /* of all the handle's slow polls, so that they share a connection */
    _Atomic nanos last_grant;
    atomic_bool has_polled_slowly; /* since the last release */

    pthread_mutex_t mutex; /* guards `failure` */
    _Atomic nanos retry_after;
    onelock_error failure;
} budget;

/* The limit that has the least room: the server's, the account's or the database's. */
typedef struct connection_use {
    const char *limit_name;
    int64_t limit;
    int64_t used;
} connection_use;

/* Runs a query where the method's waiters ask. */
typedef onelock_status budget_ask_fn(void *context, sql_query *query, nanos deadline, onelock_error *error);

/* For a budget_ask_fn whose context is a session. */
onelock_status ask_on_session(void *session, sql_query *query, nanos deadline, onelock_error *error);

onelock_status count_connections(budget_ask_fn *ask, void *context, connection_use *use, nanos deadline,
                                 onelock_error *error);

/* Whether there is room for the connection that a new waiter adds. */
bool has_room_for_waiter(connection_use use);

typedef struct budget_waiter {
    budget_ask_fn *ask;
    void *context;
    sql_statement count_waiters;
    int64_t most_behind_pooler; /* waiters, since a pooler's own limits cannot be read */
    bool is_counted;            /* by count_waiters */
    bool needs_connection;      /* beside the one that it asks on */
    bool polls;                 /* nothing will wake it */
    bool behind_pooler;
    nanos since;
} budget_waiter;

/* Whether the handle's waiters may keep connections. The server is asked at most once a second. */
bool budget_allows(sql_store *store, const budget_waiter *waiter, nanos deadline);

/* For a waiter that may not. False if the handle is in use and keeps a connection anyway. Otherwise this sets
 * *delay, and the caller closes its idle connections. `asked` is when the take began. */
bool budget_plan_slow_poll(sql_store *store, uint32_t round, nanos since, nanos asked, nanos *delay);

/* How much longer than usual a poll is to wait, for the number of waiters that the server has. */
nanos budget_crowd_delay(const budget *budget);

/* Runs `take`. But after a failure to connect, waiters get that failure again for a while, in proportion to
 * the time that it took. A server that is too busy to finish their connections would otherwise never catch
 * up. */
void budget_take(sql_store *store, driver_batch_fn *take, driver_request *requests, size_t count,
                 nanos deadline);

/* After a release: whether to close the idle connections, because other waiters may have none. */
bool budget_wants_connections_back(budget *budget);

#endif
