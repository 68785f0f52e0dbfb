/* Speaking to the server of the postgres and pgbouncer backends as another client. */
#ifndef ONELOCK_TESTS_POSTGRES_SERVER_H
#define ONELOCK_TESTS_POSTGRES_SERVER_H

#include "support/sql_server.h"

#include <libpq-fe.h>

/* New connections to SQL_DATABASE, for the caller to close: as SQL_USER over TCP, where `port` is
 * the_sql_server.port, a relay's or the pooler's; and as the administrator. */
PGconn *postgres_connect_user(int port);
PGconn *postgres_connect_admin(void);

/* As sql_text, on that connection. */
text postgres_text(PGconn *connection, const char *statement);

/* The port of a PgBouncer in transaction mode, which starts at the first call and stops with the backend. */
int pgbouncer_port(void);

#endif
