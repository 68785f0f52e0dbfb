/* Redis alone, with sentinels, and as a cluster. */
#include "faults/partition.h"
#include "harness/process.h"
#include "servers/redis_group.h"
#include "servers/redis_server.h"
#include "torture/deployment.h"
#include "torture/shared_memory.h"

static void give_redis_a_log(void)
{
    format_text(&redis_server.settings, "appendonly yes\nappendfsync no\n");
}

static void restart_redis(random_state *rng)
{
    (void)rng;
    node_kill(&redis_server);
    node_start(&redis_server);
}

static void wipe_redis(random_state *rng)
{
    (void)rng;
    node_kill(&redis_server);
    remove_tree(TEXT("%s/appendonlydir", redis_server.directory.bytes));
    node_start(&redis_server);
}

static void freeze_redis(random_state *rng)
{
    freeze_server(redis_server.pid, rng);
}

static redis_shard *some_shard(random_state *rng)
{
    unsigned key = random_index(rng, LOCK_KEYS);
    return shard_of(KEY_NAME(key));
}

static void fail_over(random_state *rng)
{
    redis_shard *shard = some_shard(rng);
    shard_fail_over(shard);
    shard_repair(shard);
}

static void fail_over_to_laggard(random_state *rng)
{
    redis_shard *shard = some_shard(rng);
    shard_cut_replication(shard);
    usleep(1000 * random_index(rng, 300));
    shard_fail_over(shard);
    shard_repair(shard);
}

/* The old primary wakes up believing that it still is. */
static void replace_frozen_primary(random_state *rng)
{
    redis_shard *shard = some_shard(rng);
    pid_t old = shard->primary->pid;
    process_freeze(old);
    shard_promote(shard);
    process_thaw(old);
    shard_repair(shard);
}

/* The primary and the first sentinel are cut from the other servers, which promote the replica. Clients reach
 * both sides, and both primaries take writes. */
static void split_sentinels(random_state *rng)
{
    redis_shard *shard = &the_group.shards[0];
    for (size_t i = 0; i < SENTINEL_COUNT; i++) {
        EVENTUALLY(node_number(&the_sentinels[i], "SENTINEL sentinels " PRIMARY_NAME) >= SENTINEL_COUNT - 1);
    }
    network_cut((pid_t[]){shard->primary->pid, the_sentinels[0].pid}, 2);
    *shard = (redis_shard){shard->replica, shard->primary};
    sentinels_promote(shard, 1);
    /* A handle asks the sentinels several times within a timeout. */
    usleep(1000 * TIMEOUT_MS);
    drops_end = clock_now();
    usleep(1000 * LEASE_MS);
    sleep_random(rng);
    network_heal();
    shard_repair(shard);
}

static void move_slot(random_state *rng)
{
    unsigned number = random_index(rng, LOCK_KEYS);
    const char *key = KEY_NAME(number);
    redis_shard *to = &the_group.shards[(shard_of(key) - the_group.shards + 1) % SHARDS_MAX];
    slot_begin_move(key, to);
    slot_move_keys(key, to);
    usleep(1000 * random_index(rng, 300));
    slot_move_keys(key, to);
    slot_end_move(key, to);
}

/* clang-format off */
#define REDIS_FAULTS \
    {{"restart", restart_redis, 0}, {"wipe", wipe_redis, DROPS_ALL}, {"freeze-server", freeze_redis, 0}}, \
    .prepare = give_redis_a_log
#define FAILOVERS(drops) \
    {"failover", fail_over, drops}, {"lagging-failover", fail_over_to_laggard, drops}, \
    {"frozen-failover", replace_frozen_primary, drops}

const deployment redis_deployments[] = {
    {"redis", &redis_backend, REDIS_FAULTS},
    {"valkey", &valkey_backend, REDIS_FAULTS},
    {"redis-sentinel", &redis_sentinel_backend, .faults = {FAILOVERS(DROPS_ALL)}},
    {"redis-sentinel-confirmed", &redis_sentinel_backend, {FAILOVERS(0)}, .options = "replicas=1"},
    {"redis-sentinel-partitioned", &redis_sentinel_backend, {{"partition", split_sentinels, DROPS_ALL}},
     .partitions = true},
    {"redis-cluster", &redis_replicated_backend, .faults = {FAILOVERS(DROPS_ALL), {"move-slot", move_slot, 0}}},
    {"redis-cluster-confirmed", &redis_replicated_backend, {FAILOVERS(0), {"move-slot", move_slot, 0}},
     .options = "replicas=1"},
    {0},
};
/* clang-format on */
