/* Connections that hold nothing between statements, so that any will do. When the server refuses a new one,
 * requests share those that are open, and renewals go first: a holder never depends on a new connection. */
#ifndef ONELOCK_STORES_SQL_POOL_H
#define ONELOCK_STORES_SQL_POOL_H

#include "base/semaphore.h"
#include "stores/sql/session.h"

enum {
    POOL_REQUESTS_MAX = 4,
    POOL_RENEWALS_MAX = 2, /* counted apart, so that no crowd of takes delays one */
    POOL_SIZE_MAX = POOL_REQUESTS_MAX + POOL_RENEWALS_MAX
};

typedef struct pool {
    sql_store *store;
    atomic_bool behind_pooler;
    /* Of lease rows. It is too high after a release that failed, so the end of the last lease bounds it. */
    atomic_long hold_count;
    _Atomic nanos has_holds_until;
    _Atomic nanos has_jobs_until; /* a dispatcher may have claims to renew */

    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t returned;
    semaphore requests;
    semaphore renewals;
    semaphore borrowing; /* keeps the order of the requests that wait for an open connection */
    semaphore redialling;
    size_t renewals_waiting;
    bool failed_to_connect;
    nanos grow_after;
    size_t open_count; /* idle, in use or late */
    size_t idle_count;
    session idle[POOL_SIZE_MAX];
    /* The last connection, if its reply is late. It is used only while no other can be opened. */
    session late;
} pool;

void pool_init(pool *pool, sql_store *store);
void pool_close(pool *pool);

/* Repeats a statement that met a conflict or a former primary, and creates the table that one lacks. Unless
 * it is NULL, *unsure is set if a statement that failed may have taken effect. */
onelock_status pool_ask(pool *pool, sql_query *query, nanos deadline, bool *maybe_applied,
                        onelock_error *error);

/* Whether lease rows or jobs may be due for renewal. The last connection then stays open. */
bool pool_has_leases(const pool *pool);

/* Hands an idle connection over for good. False if there is none to spare. */
bool pool_detach(pool *pool, session *session);

/* Closes the connections that it can spare. */
void pool_shrink(pool *pool);

#endif
