/* postgres://, through the non-blocking calls of libpq. */
#ifndef ONELOCK_STORES_POSTGRES_CONNECTION_H
#define ONELOCK_STORES_POSTGRES_CONNECTION_H

#include "stores/sql/dialect.h"

#include <libpq-fe.h>

typedef struct postgres_connection {
    sql_connection base;
    PGconn *pg;
    bool is_prepared[SQL_STATEMENT_COUNT];
} postgres_connection;

/* ---- settings.c ---- */

onelock_status read_settings(const driver_setup *setup, sql_settings *settings, onelock_error *error);

/* ---- query.c ---- */

sql_outcome run_query(sql_connection *base, sql_query *query, nanos deadline, onelock_error *error);
void receive_notifications(sql_connection *base, int wakeup_fd, driver_callbacks *callbacks);

/* ---- parameters.c ---- */

enum {
    TYPE_BYTEA = 17,
    TYPE_BIGINT = 20,
    TYPE_BYTEA_ARRAY = 1001,
    TYPE_BIGINT_ARRAY = 1016
};

/* A query's values, in the forms that libpq takes. */
typedef struct parameters {
    int count;
    Oid types[VALUES_MAX];
    const char *values[VALUES_MAX];
    int lengths[VALUES_MAX];
    int is_binary[VALUES_MAX];
    char numbers[VALUES_MAX][NUMBER_SIZE];
    buffer arrays[VALUES_MAX];
} parameters;

/* False when out of memory. parameters_free follows either way. */
bool parameters_encode(parameters *all, const sql_query *query);
void parameters_free(parameters *all);

/* ---- errors.c ---- */

sql_outcome describe_result_error(const PGresult *result, onelock_error *error);

/* For a connection that has failed or broken. */
onelock_status describe_connection_error(const PGconn *pg, onelock_error *error);

#endif
