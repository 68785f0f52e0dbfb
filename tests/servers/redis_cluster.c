#include "servers/redis_group.h"

enum {
    SLOTS = 16384
};

static redis_shard *owners[SLOTS];

static int slot_of(const char *key)
{
    redis_node *node = the_group.nodes;
    while (!node->pid) {
        node++;
    }
    return (int)node_number(node, "CLUSTER KEYSLOT %s", key);
}

redis_shard *shard_of(const char *key)
{
    return the_group.shard_count == 1 ? &the_group.shards[0] : owners[slot_of(key)];
}

static text id_of(redis_node *node)
{
    return node_text(node, "CLUSTER MYID");
}

static bool has_the_map(redis_node *node)
{
    redisReply *ranges = redisCommand(node->client, "CLUSTER SLOTS");
    REQUIRE(ranges && ranges->type == REDIS_REPLY_ARRAY);
    int right = 0;
    for (size_t i = 0; i < ranges->elements; i++) {
        redisReply **range = ranges->element[i]->element;
        for (long long slot = range[0]->integer; slot <= range[1]->integer; slot++) {
            right += owners[slot]->primary->port == range[2]->element[1]->integer;
        }
    }
    freeReplyObject(ranges);
    return right == SLOTS && node_reply_has(node, "cluster_state:ok", "CLUSTER INFO");
}

static void await_map_on_all_but(const redis_node *left_out)
{
    for (redis_node *node = the_group.nodes; node < the_group.nodes + the_group.node_count; node++) {
        EVENTUALLY(node == left_out || !node->pid || has_the_map(node));
    }
}

static void await_map(void)
{
    await_map_on_all_but(NULL);
}

static void promote(redis_shard *shard)
{
    node_text(shard->primary, "CLUSTER FAILOVER TAKEOVER");
    await_map_on_all_but(shard->replica);
}

/* CLUSTER MEET for every pair is quicker than gossip. */
static void introduce_nodes(void)
{
    redis_node *end = the_group.nodes + the_group.node_count;
    for (redis_node *node = the_group.nodes; node < end; node++) {
        node_text(node, "CLUSTER SET-CONFIG-EPOCH %d", (int)(end - node));
    }
    for (redis_node *node = the_group.nodes; node < end; node++) {
        for (const redis_node *other = node + 1; other < end; other++) {
            node_text(node, "CLUSTER MEET 127.0.0.1 %d %d", other->port, other->bus_port);
        }
    }
}

static int start(const char *program, bool replicated)
{
    redis_program = program;
    the_group.promote = promote;
    /* A primary that has lost all of its slots follows their new owner by itself. */
    the_group.follow = shard_await_replica;
    the_group.await_ready = await_map;
    group_start(REDIS_CLUSTER_NODE, SHARDS_MAX, replicated);
    for (int i = 0; i < SHARDS_MAX; i++) {
        int first = i * SLOTS / SHARDS_MAX;
        int last = (i + 1) * SLOTS / SHARDS_MAX - 1;
        node_text(the_group.shards[i].primary, "CLUSTER ADDSLOTSRANGE %d %d", first, last);
        for (int slot = first; slot <= last; slot++) {
            owners[slot] = &the_group.shards[i];
        }
    }
    introduce_nodes();
    await_map();
    for (redis_shard *shard = the_group.shards; replicated && shard < the_group.shards + SHARDS_MAX;
         shard++) {
        node_text(shard->replica, "CLUSTER REPLICATE %s", id_of(shard->primary).bytes);
        shard_await_replica(shard);
    }
    return the_group.nodes[0].port;
}

void slot_begin_move(const char *key, redis_shard *to)
{
    redis_node *from = shard_of(key)->primary;
    node_text(to->primary, "CLUSTER SETSLOT %d IMPORTING %s", slot_of(key), id_of(from).bytes);
    node_text(from, "CLUSTER SETSLOT %d MIGRATING %s", slot_of(key), id_of(to->primary).bytes);
}

void slot_move_keys(const char *key, redis_shard *to)
{
    redis_node *from = shard_of(key)->primary;
    text next;
    while (*(next = node_text(from, "CLUSTER GETKEYSINSLOT %d 1", slot_of(key))).bytes) {
        node_text(from, "MIGRATE 127.0.0.1 %d %s 0 %d", to->primary->port, next.bytes, TEST_TIMEOUT_MS);
    }
}

void slot_end_move(const char *key, redis_shard *to)
{
    int slot = slot_of(key);
    text id = id_of(to->primary);
    node_text(to->primary, "CLUSTER SETSLOT %d NODE %s", slot, id.bytes);
    node_text(owners[slot]->primary, "CLUSTER SETSLOT %d NODE %s", slot, id.bytes);
    owners[slot] = to;
    await_map();
}

static int start_redis(void)
{
    return start(REDIS_PROGRAM, false);
}

static int start_valkey(void)
{
    return start(VALKEY_PROGRAM, false);
}

static int start_replicated_redis(void)
{
    return start(REDIS_PROGRAM, true);
}

static int start_replicated_valkey(void)
{
    return start(VALKEY_PROGRAM, true);
}

static text url(int port)
{
    text out;
    format_text(&out, "redis+cluster://%s?", hosts_of(the_group.nodes, SHARDS_MAX, port).bytes);
    return out;
}

#define CLUSTER_BACKEND(name, abilities, start)                                                              \
    {                                                                                                        \
        name, REDIS_ABILITIES | REDIS_CLUSTERED | (abilities), start, group_stop, url, group_restart,        \
            group_leftovers, .members = the_group.members                                                    \
    }

const backend redis_cluster_backend = CLUSTER_BACKEND("redis-cluster", 0, start_redis);
const backend valkey_cluster_backend = CLUSTER_BACKEND("valkey-cluster", 0, start_valkey);
const backend redis_replicated_backend =
    CLUSTER_BACKEND("redis-replicated", REDIS_REPLICATED, start_replicated_redis);
const backend valkey_replicated_backend =
    CLUSTER_BACKEND("valkey-replicated", REDIS_REPLICATED, start_replicated_valkey);
