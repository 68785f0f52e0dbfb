/* Connections that hold nothing between statements, so that any will do and any may be closed. */
#ifndef ONELOCK_STORES_SQL_POOL_H
#define ONELOCK_STORES_SQL_POOL_H

#include "stores/sql/session.h"
#include "stores/sql/turnstile.h"

enum {
    POOL_SIZE_MAX = 4
};

typedef struct pool {
    sql_settings *settings;
    nanos timeout;
    atomic_bool behind_pooler;

    pthread_mutex_t mutex; /* guards the rest */
    turnstile turnstile;
    turnstile redialling;
    bool failed_to_connect;
    size_t idle_count;
    session idle[POOL_SIZE_MAX];
} pool;

void pool_init(pool *pool, sql_settings *settings, nanos timeout, size_t size);
void pool_close(pool *pool);

/* Repeats a statement that met a conflict, and creates the table that one lacks. Unless it is NULL, *unsure
 * is set if a statement that failed may have taken effect. */
onelock_status pool_ask(pool *pool, sql_query *query, nanos deadline, bool *unsure, onelock_error *error);

#endif
