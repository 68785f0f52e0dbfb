/* Speaking to the server of the postgres and pgbouncer backends as another client. */
#ifndef ONELOCK_TESTS_SERVERS_POSTGRES_SERVER_H
#define ONELOCK_TESTS_SERVERS_POSTGRES_SERVER_H

#include "servers/sql_server.h"

#include <libpq-fe.h>

/* New connections to SQL_DATABASE, for the caller to close: as SQL_USER over TCP, where `port` is
 * the_sql_server.port, a relay's or the pooler's; and as the administrator. */
PGconn *postgres_connect_user(int port);
PGconn *postgres_connect_admin(void);

/* As sql_text, on that connection. */
text postgres_text(PGconn *connection, const char *statement);

/* The port of a PgBouncer in transaction mode, which starts at the first call and stops with the backend. */
int pgbouncer_port(void);

typedef struct pgbouncer {
    pid_t pid;
    int port;
} pgbouncer;

/* Another, with these lines in its settings. The caller ends it. A reload takes effect soon after it
 * returns. */
pgbouncer pgbouncer_start(const char *settings);
void pgbouncer_reload(pgbouncer running, const char *settings);

/* Changes a setting with a reload, for open connections too. A NULL value resets it. */
void postgres_configure(const sql_node *node, const char *name, const char *value);

/* The path of one of the server's programs. $POSTGRES_BINDIR picks another version's. */
text postgres_program(const char *name);

/* ---- For backends with several servers ---- */

/* Makes the files in the node's directory, with the database and the role. Then it launches and selects
 * it. */
void postgres_node_create(sql_node *node);
void postgres_node_launch(sql_node *node);
void postgres_node_kill(sql_node *node);

/* Makes it the_sql_server. */
void postgres_node_select(sql_node *node);

#endif
