#include "torture/subject.h"

#include "support/etcd_cluster.h"
#include "support/redis_group.h"
#include "support/redis_server.h"
#include "support/zookeeper_server.h"
#include "torture/arena.h"

static const subject *chosen;

static void restart(dice *dice)
{
    (void)dice;
    chosen->backend->restart(true);
}

static void wipe(dice *dice)
{
    (void)dice;
    chosen->backend->restart(false);
}

/* For more or less than a lease. */
static void let_time_pass(dice *dice)
{
    usleep(1000 * (100 + roll(dice, LEASE_MS * 3 / 2)));
}

static void freeze(pid_t pid, dice *dice)
{
    process_freeze(pid);
    let_time_pass(dice);
    process_thaw(pid);
}

static void give_redis_a_log(void)
{
    format_text(&redis_server.settings, "appendonly yes\nappendfsync no\n");
}

static void restart_redis(dice *dice)
{
    (void)dice;
    node_kill(&redis_server);
    node_start(&redis_server);
}

static void wipe_redis(dice *dice)
{
    (void)dice;
    node_kill(&redis_server);
    remove_tree(TEXT("%s/appendonlydir", redis_server.directory.bytes));
    node_start(&redis_server);
}

static void freeze_redis(dice *dice)
{
    freeze(redis_server.pid, dice);
}

static redis_shard *some_shard(dice *dice)
{
    unsigned key = roll(dice, LOCK_KEYS);
    return shard_of(KEY_NAME(key));
}

static void fail_over(dice *dice)
{
    redis_shard *shard = some_shard(dice);
    shard_fail_over(shard);
    shard_mend(shard);
}

static void fail_over_to_laggard(dice *dice)
{
    redis_shard *shard = some_shard(dice);
    shard_cut_replication(shard);
    usleep(1000 * roll(dice, 300));
    shard_fail_over(shard);
    shard_mend(shard);
}

/* The old primary wakes up believing that it still is. */
static void replace_frozen_primary(dice *dice)
{
    redis_shard *shard = some_shard(dice);
    pid_t old = shard->primary->pid;
    process_freeze(old);
    shard_promote(shard);
    process_thaw(old);
    shard_mend(shard);
}

static void move_slot(dice *dice)
{
    unsigned number = roll(dice, LOCK_KEYS);
    const char *key = KEY_NAME(number);
    redis_shard *to = &the_group.shards[(shard_of(key) - the_group.shards + 1) % SHARDS_MAX];
    slot_begin_move(key, to);
    slot_move_keys(key, to);
    usleep(1000 * roll(dice, 300));
    slot_move_keys(key, to);
    slot_end_move(key, to);
}

static void kill_zookeeper_leader(dice *dice)
{
    size_t leader = zookeeper_leader();
    zookeeper_kill(leader);
    let_time_pass(dice);
    zookeeper_restart(leader);
}

static void freeze_zookeeper_node(dice *dice)
{
    freeze(zookeeper_pid(roll(dice, ZOOKEEPER_NODES)), dice);
}

static etcd_cluster trio = {"etcd", .size = ETCD_NODES_MAX};

static int start_trio(void)
{
    etcd_cluster_start(&trio);
    /* Where etcd_backend counts what is left. */
    etcd_single.nodes[0].port = trio.nodes[0].port;
    return trio.nodes[0].port;
}

static void stop_trio(void)
{
    etcd_cluster_stop(&trio);
}

static text trio_url(int port)
{
    (void)port;
    text url;
    format_text(&url, "etcd://%s?", etcd_cluster_hosts(&trio, 0).bytes);
    return url;
}

static backend trio_backend;

static void make_trio_backend(void)
{
    trio_backend = etcd_backend;
    trio_backend.start = start_trio;
    trio_backend.stop = stop_trio;
    trio_backend.url = trio_url;
    /* Without it, a killed etcd forgets writes that it has confirmed. */
    trio.syncs = true;
}

static void kill_etcd_leader(dice *dice)
{
    size_t leader = etcd_cluster_leader(&trio);
    etcd_node_kill(&trio, leader);
    let_time_pass(dice);
    etcd_node_restart(&trio, leader);
    etcd_cluster_await(&trio);
}

static void freeze_etcd_node(dice *dice)
{
    freeze(trio.nodes[roll(dice, trio.size)].pid, dice);
    etcd_cluster_await(&trio);
}

static void restart_etcd(dice *dice)
{
    (void)dice;
    etcd_cluster_stop(&trio);
    for (size_t i = 0; i < trio.size; i++) {
        etcd_node_restart(&trio, i);
    }
    etcd_cluster_await(&trio);
}

/* clang-format off */
#define REDIS_FAULTS \
    {{"restart", restart_redis, 0}, {"wipe", wipe_redis, DROPS_ALL}, {"freeze-server", freeze_redis, 0}}, \
    .prepare = give_redis_a_log
#define FAILOVERS(drops) \
    {"failover", fail_over, drops}, {"lagging-failover", fail_over_to_laggard, drops}, \
    {"frozen-failover", replace_frozen_primary, drops}
#define NATIVE_FAULTS .faults = {{"restart", restart, DROPS_LOCKS}}
#define TABLE_FAULTS .faults = {{"restart", restart, 0}, {"wipe", wipe, DROPS_LOCKS}}

static const subject subjects[] = {
    {"memory", .backend = &memory_backend},
    {"file", &file_backend, .faults = {{"wipe", wipe, DROPS_ALL}}},
    {"redis", &redis_backend, REDIS_FAULTS},
    {"valkey", &valkey_backend, REDIS_FAULTS},
    {"redis-sentinel", &redis_sentinel_backend, .faults = {FAILOVERS(DROPS_ALL)}},
    {"redis-sentinel-confirmed", &redis_sentinel_backend, {FAILOVERS(0)}, .options = "replicas=1"},
    {"redis-cluster", &redis_replicated_backend, .faults = {FAILOVERS(DROPS_ALL), {"move-slot", move_slot, 0}}},
    {"redis-cluster-confirmed", &redis_replicated_backend, {FAILOVERS(0), {"move-slot", move_slot, 0}},
     .options = "replicas=1"},
    {"mariadb", &mariadb_backend, NATIVE_FAULTS},
    {"mariadb-table", &mariadb_table_backend, TABLE_FAULTS},
    {"mysql", &mysql_backend, NATIVE_FAULTS},
    {"mysql-table", &mysql_table_backend, TABLE_FAULTS},
    {"postgres", &postgres_backend, NATIVE_FAULTS},
    {"postgres-table", &postgres_table_backend, TABLE_FAULTS},
    {"zookeeper", &zookeeper_cluster_backend,
     .faults = {{"kill-leader", kill_zookeeper_leader, 0}, {"freeze-server", freeze_zookeeper_node, 0},
                {"restart", restart, 0}}},
    {"etcd", &trio_backend,
     {{"kill-leader", kill_etcd_leader, 0}, {"freeze-server", freeze_etcd_node, 0}, {"restart", restart_etcd, 0}},
     .prepare = make_trio_backend},
    {"memcached", &memcached_backend, .faults = {{"wipe", wipe, DROPS_ALL}}},
};
/* clang-format on */

const subject *subject_named(const char *name)
{
    for (chosen = subjects; chosen < subjects + COUNT_OF(subjects); chosen++) {
        if (strcmp(chosen->name, name) == 0) {
            return chosen;
        }
    }
    return NULL;
}
