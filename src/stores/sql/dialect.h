/* What differs between the databases. A dialect speaks to its client library, and decides nothing. */
#ifndef ONELOCK_STORES_SQL_DIALECT_H
#define ONELOCK_STORES_SQL_DIALECT_H

#include "driver/job_queue.h"
#include "stores/sql/settings.h"

/* The start of a dialect's connection. */
typedef struct sql_link {
    /* A private_twin of the client library's socket. The library closes its own whenever it likes. */
    int fd;
    int64_t announced_id; /* the connection's id, as the handshake gave it; a pooler makes one up */
    bool encrypted;
    bool pooled;                   /* something in between hands out the server's connections */
    bool reported_read_only;       /* by the server itself, with its last reply */
    const char *const *statements; /* with the URL's schema in them; NULL for sql_statements */
} sql_link;

/* One address of one host. */
typedef struct sql_target {
    const char *host;    /* the name that its certificate must have, or a socket's path */
    const char *address; /* as a number; NULL for a Unix socket */
    const char *port;
    nanos answer_by; /* for the server's first bytes; after them, the whole deadline applies */
} sql_target;

typedef struct sql_dialect {
    database_kind kind;
    nanos native_lease_max;
    const char *native_needs; /* said when SQL_SET_UP_NATIVE gives 0 */

    onelock_status (*configure)(const driver_setup *setup, sql_settings *settings, onelock_error *error);
    onelock_status (*connect)(const sql_settings *settings, const sql_target *target, nanos deadline,
                              sql_link **link, onelock_error *error);
    /* Never waits. */
    void (*close)(sql_link *link);
    /* Sends the query and reads its reply; or with NULL, discards the reply that is owed. */
    sql_outcome (*exchange)(sql_link *link, sql_query *query, nanos deadline, onelock_error *error);
    /* The same on the application's own connection, a statement at a time, waiting as that does. */
    sql_outcome (*exchange_through)(void *connection, const database_identity *database, sql_query *query,
                                    onelock_error *error);
    /* Optional: after SQL_LISTEN_FOR_RELEASES, wakes the host for each name that is announced, until the link breaks. */
    void (*relay_releases)(sql_link *link, driver_callbacks *host);
} sql_dialect;

/* Each module defines these. */
extern const sql_dialect the_dialect;
extern const char *const dialect_options[];

/* ---- client.c: call these, and not the dialect's methods of the same names ---- */

onelock_status client_connect(const sql_settings *settings, const sql_target *target, nanos deadline,
                              sql_link **link, onelock_error *error);
void client_close(sql_link *link);
sql_outcome client_exchange(sql_link *link, sql_query *query, nanos deadline, onelock_error *error);
void client_relay_releases(sql_link *link, driver_callbacks *host);

static inline const char *link_statement(const sql_link *link, sql_statement which)
{
    return (link->statements ? link->statements : sql_statements)[which];
}

#endif
