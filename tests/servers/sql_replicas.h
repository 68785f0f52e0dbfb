/* A SQL primary with one replica, and failing them over. One of these backends runs at a time:
 *
 *   mariadb-pair, mariadb-pair-table      GTID replication; the replica is read_only
 *   postgres-pair, postgres-pair-table    streaming replication
 *
 * `start` returns the port of a proxy that sends each new connection to the primary, and leaves open ones
 * where they are, as a DNS change does. So the backend's one URL follows the primary. the_sql_server,
 * sql_text, `restart`, `leftovers` and sql_use_up_connections (see sql_server.h) are about the current
 * primary too.
 *
 * Nothing fails over unless it is told to. Call all of this from the main thread, at any load, any number of
 * times: sql_switch_over or sql_fail_over, then sql_restore_replica, and so on. Each drops all native
 * locks. */
#ifndef ONELOCK_TESTS_SERVERS_SQL_REPLICAS_H
#define ONELOCK_TESTS_SERVERS_SQL_REPLICAS_H

#include "servers/sql_server.h"

/* A further ability. */
enum {
    SQL_REPLICATED = 1 << 27
};

extern const backend mariadb_pair_backend, mariadb_pair_table_backend;
extern const backend postgres_pair_backend, postgres_pair_table_backend;

/* Set it before a start, for commits that wait for the replica while there is one. */
extern bool sql_replica_confirms;

/* Makes the primary read-only, lets the replica catch up, promotes it and moves the proxy. The old primary
 * stays up with its connections open. No lease row, result or job is lost. */
void sql_switch_over(void);

/* Kills the primary, promotes the replica and moves the proxy. The last commits may be lost, unless
 * sql_replica_confirms is set. */
void sql_fail_over(void);

/* Makes the old primary a replica of the new one, and returns when it follows. On PostgreSQL that ends the
 * old one's connections, so leave some time after a switchover for them to be used. */
void sql_restore_replica(void);

/* Returns when the replica has applied all that the primary had at the call. */
void sql_await_replica(void);

/* After a switchover or a failover, the old primary. */
sql_node *sql_replica(void);

/* ---- For sql_replicas.c: how each database does it ---- */

typedef struct replication {
    void (*create)(sql_node *primary, sql_node *replica); /* `follow` comes next */
    void (*select)(sql_node *node);
    void (*kill)(sql_node *node);
    void (*demote)(sql_node *primary);
    void (*catch_up)(sql_node *replica, sql_node *primary);
    void (*promote)(sql_node *replica);
    void (*follow)(sql_node *replica, sql_node *primary); /* the replica may be down */
} replication;

extern const replication mariadb_replication, postgres_replication;

#endif
