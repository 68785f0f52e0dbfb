#include "servers/sql_replicas.h"

#include "faults/relay.h"
#include "harness/process.h"

bool sql_replica_confirms;

static const replication *steps;
static const backend *single; /* the backend of one such server */
static sql_node nodes[2];
static sql_node *primary = &nodes[0];
static sql_node *replica = &nodes[1];
static relay *proxy;

static int start(const replication *chosen, const backend *like)
{
    steps = chosen;
    single = like;
    primary->directory = server_directory("first");
    replica->directory = server_directory("second");
    steps->create(primary, replica);
    steps->select(primary);
    steps->follow(replica, primary);
    proxy = relay_start(primary->port);
    return relay_port(proxy);
}

static void stop(void)
{
    relay_stop(proxy);
    for (sql_node *node = nodes; node < nodes + COUNT_OF(nodes); node++) {
        if (node->pid) {
            steps->kill(node);
        }
    }
}

static void promote_replica(void)
{
    sql_node *old = primary;
    primary = replica;
    replica = old;
    steps->promote(primary);
    steps->select(primary);
    relay_redirect(proxy, primary->port);
}

void sql_switch_over(void)
{
    steps->demote(primary);
    steps->catch_up(replica, primary);
    promote_replica();
}

void sql_fail_over(void)
{
    steps->kill(primary);
    promote_replica();
}

void sql_restore_replica(void)
{
    steps->follow(replica, primary);
}

void sql_await_replica(void)
{
    steps->catch_up(replica, primary);
}

sql_node *sql_replica(void)
{
    return replica;
}

/* The replica is made anew, because it may have got commits that the crash has undone. */
static void restart(bool keep_data)
{
    single->restart(keep_data);
    if (replica->pid) {
        steps->kill(replica);
    }
    sql_restore_replica();
}

static text url(int port)
{
    return single->url(port);
}

static size_t leftovers(void)
{
    return single->leftovers();
}

static text encoded_key(const char *key)
{
    text plain;
    format_text(&plain, "%s", key);
    return single->encoded_key ? single->encoded_key(key) : plain;
}

static int start_mariadb(void)
{
    return start(&mariadb_replication, &mariadb_backend);
}

static int start_mariadb_table(void)
{
    return start(&mariadb_replication, &mariadb_table_backend);
}

static int start_postgres(void)
{
    return start(&postgres_replication, &postgres_backend);
}

static int start_postgres_table(void)
{
    return start(&postgres_replication, &postgres_table_backend);
}

#define NATIVE (SQL_REPLICATED | NATIVE_ABILITIES)
#define TABLE (SQL_REPLICATED | TABLE_ABILITIES)
#define CALLS stop, url, restart, leftovers, .encoded_key = encoded_key
#define LIMITS .max_holds = NATIVE_HOLDS_MAX, .max_waits = NATIVE_WAITS_MAX

const backend mariadb_pair_backend = {"mariadb-pair", NATIVE | MYSQL_DIALECT, start_mariadb, CALLS, LIMITS};
const backend mariadb_pair_table_backend = {"mariadb-pair-table", TABLE | MYSQL_DIALECT, start_mariadb_table,
                                            CALLS};
const backend postgres_pair_backend = {"postgres-pair", NATIVE | POSTGRES_DIALECT, start_postgres, CALLS,
                                       LIMITS};
const backend postgres_pair_table_backend = {"postgres-pair-table", TABLE | POSTGRES_DIALECT | NO_POLLING,
                                             start_postgres_table, CALLS};
