/* Speaking to the server of the mariadb and mysql backends as another client. */
#ifndef ONELOCK_TESTS_SERVERS_MYSQL_SERVER_H
#define ONELOCK_TESTS_SERVERS_MYSQL_SERVER_H

#include "servers/sql_server.h"

#define MYSQLD PEERS "/mysql/bin/mysqld"

#include <mysql.h>

/* New connections to SQL_DATABASE, for the caller to close: as SQL_USER over TCP, where `port` is
 * the_sql_server.port or a relay's; and as the administrator. */
MYSQL *mysql_connect_user(int port);
MYSQL *mysql_connect_admin(void);

/* As sql_text, on that connection. */
text mysql_text(MYSQL *connection, const char *statement);

/* After a clean shutdown, with these options until the next restart. */
void mysql_restart_with(const char *const *options);

/* As a Galera cluster of one node, until the next restart. False on MySQL, which has none. */
bool mysql_restart_in_galera(void);

/* ---- For backends with several servers ---- */

/* Makes the files in the node's directory, with the database and the account. Then it launches and selects
 * it. */
void mysql_node_create(sql_node *node, bool mariadb);
void mysql_node_launch(sql_node *node);
void mysql_node_kill(sql_node *node);

/* Makes it the_sql_server. */
void mysql_node_select(sql_node *node);

#endif
