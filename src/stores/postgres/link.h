/* postgres://, through the non-blocking calls of libpq. */
#ifndef ONELOCK_STORES_POSTGRES_LINK_H
#define ONELOCK_STORES_POSTGRES_LINK_H

#include "stores/sql/dialect.h"

#include <libpq-fe.h>

typedef struct postgres_link {
    sql_link link;
    PGconn *connection;
    bool is_prepared[SQL_STATEMENT_COUNT];
} postgres_link;

/* ---- configure.c ---- */

onelock_status link_configure(const driver_setup *setup, sql_settings *settings, onelock_error *error);

/* ---- hosts.c ---- */

/* Lists the hosts that the settings name, or else libpq's environment. */
onelock_status list_hosts(sql_settings *settings, onelock_error *error);

/* ---- exchange.c ---- */

sql_outcome link_exchange(sql_link *base, sql_query *query, nanos deadline, onelock_error *error);
sql_outcome exchange_through(void *connection, const database_identity *database, sql_query *script,
                             onelock_error *error);
void link_relay_releases(sql_link *base, driver_callbacks *host);

/* ---- failure.c ---- */

sql_outcome explain_result(const PGresult *result, onelock_error *error);

/* For a connection that has failed or broken. */
onelock_status explain_connection(const PGconn *connection, onelock_error *error);

#endif
