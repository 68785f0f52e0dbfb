/* The SQL stores, on one server and with a replica. */
#include "servers/sql_replicas.h"
#include "torture/deployment.h"

/* The old primary stays up, read-only, and its clients' connections stay open. */
static void switch_over(random_state *rng)
{
    sql_switch_over();
    drops_end = clock_now();
    sleep_random(rng);
    sql_restore_replica();
}

static void fail_over(random_state *rng)
{
    (void)rng;
    sql_fail_over();
    drops_end = clock_now();
    sql_restore_replica();
}

static void use_up_connections(random_state *rng)
{
    sql_use_up_connections();
    sleep_random(rng);
    sleep_random(rng);
    sql_free_connections();
}

static void confirm_commits(void)
{
    sql_replica_confirms = true;
}

/* clang-format off */
#define FULL_SERVER {"no-connections", use_up_connections, 0}
#define NATIVE_FAULTS .faults = {{"restart", restart_servers, DROPS_LOCKS}, FULL_SERVER}
#define TABLE_FAULTS .faults = {{"restart", restart_servers, 0}, {"wipe", wipe_servers, DROPS_LOCKS}, FULL_SERVER}
/* Commits wait for the replica, so only native locks are dropped. */
#define PAIR_FAULTS(drops) \
    .faults = {{"switchover", switch_over, drops}, {"failover", fail_over, drops}}, .prepare = confirm_commits

const deployment sql_deployments[] = {
    {"mariadb", &mariadb_backend, NATIVE_FAULTS},
    {"mariadb-table", &mariadb_table_backend, TABLE_FAULTS},
    {"mysql", &mysql_backend, NATIVE_FAULTS},
    {"mysql-table", &mysql_table_backend, TABLE_FAULTS},
    {"postgres", &postgres_backend, NATIVE_FAULTS},
    {"postgres-table", &postgres_table_backend, TABLE_FAULTS},
    {"mariadb-pair", &mariadb_pair_backend, PAIR_FAULTS(DROPS_LOCKS)},
    {"mariadb-pair-table", &mariadb_pair_table_backend, PAIR_FAULTS(0)},
    {"postgres-pair", &postgres_pair_backend, PAIR_FAULTS(DROPS_LOCKS)},
    {"postgres-pair-table", &postgres_pair_table_backend, PAIR_FAULTS(0)},
    {0},
};
/* clang-format on */
