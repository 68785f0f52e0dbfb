#include "servers/redis_group.h"

redis_node the_sentinels[SENTINEL_COUNT];

static bool names(redis_node *sentinel, const redis_node *primary)
{
    return node_reply_has(sentinel, TEXT("%d", primary->port),
                          "SENTINEL get-master-addr-by-name " PRIMARY_NAME);
}

/* A new sentinel finds the replica at once. A running one looks only every ten seconds. */
static void restart_sentinels(void)
{
    const redis_shard *shard = &the_group.shards[0];
    for (size_t i = 0; i < SENTINEL_COUNT; i++) {
        node_kill(&the_sentinels[i]);
    }
    for (redis_node *sentinel = the_sentinels; sentinel < the_sentinels + SENTINEL_COUNT; sentinel++) {
        sentinel->kind = REDIS_SENTINEL;
        format_text(&sentinel->settings,
                    "sentinel monitor " PRIMARY_NAME " 127.0.0.1 %d 2\n"
                    "sentinel down-after-milliseconds " PRIMARY_NAME " 60000\n",
                    shard->primary->port);
        node_start(sentinel);
    }
    for (size_t i = 0; i < SENTINEL_COUNT; i++) {
        EVENTUALLY(node_reply_has(&the_sentinels[i], TEXT("%d", shard->primary->port),
                                  "SENTINEL replicas " PRIMARY_NAME));
    }
}

/* The last sentinel leads the failover, so the ones that clients ask first must learn of it from that one. */
void sentinels_promote(redis_shard *shard, size_t first)
{
    EVENTUALLY(node_reply_has(&the_sentinels[SENTINEL_COUNT - 1], "OK", "SENTINEL FAILOVER " PRIMARY_NAME));
    for (size_t i = first; i < SENTINEL_COUNT; i++) {
        EVENTUALLY(!the_sentinels[i].pid || names(&the_sentinels[i], shard->primary));
    }
}

static void promote(redis_shard *shard)
{
    sentinels_promote(shard, 0);
}

static void follow(redis_shard *shard)
{
    node_text(shard->replica, "REPLICAOF 127.0.0.1 %d", shard->primary->port);
    shard_await_replica(shard);
}

static int start(const char *program)
{
    redis_program = program;
    the_group.promote = promote;
    the_group.follow = follow;
    the_group.await_ready = restart_sentinels;
    group_start(REDIS_SERVER, 1, true);
    shard_repair(&the_group.shards[0]);
    return the_sentinels[0].port;
}

static int start_redis(void)
{
    return start(REDIS_PROGRAM);
}

static int start_valkey(void)
{
    return start(VALKEY_PROGRAM);
}

static void stop(void)
{
    for (size_t i = 0; i < SENTINEL_COUNT; i++) {
        node_discard(&the_sentinels[i]);
    }
    group_stop();
}

static text url(int port)
{
    text out;
    format_text(&out, "redis+sentinel://%s/" PRIMARY_NAME "?",
                hosts_of(the_sentinels, SENTINEL_COUNT, port).bytes);
    return out;
}

#define SENTINEL_BACKEND(name, start)                                                                        \
    {                                                                                                        \
        name, REDIS_ABILITIES | REDIS_SENTINELS | REDIS_REPLICATED, start, stop, url, group_restart,         \
            group_leftovers, .members = the_group.members                                                    \
    }

const backend redis_sentinel_backend = SENTINEL_BACKEND("redis-sentinel", start_redis);
const backend valkey_sentinel_backend = SENTINEL_BACKEND("valkey-sentinel", start_valkey);
