#include "servers/redis_group.h"

redis_group the_group;

void group_start(redis_kind kind, size_t shard_count, bool replicated)
{
    the_group.shard_count = shard_count;
    the_group.node_count = replicated ? 2 * shard_count : shard_count;
    size_t members = 0;
    for (size_t i = 0; i < the_group.node_count; i++) {
        redis_node *node = &the_group.nodes[i];
        node->kind = kind;
        node_start(node);
        redis_shard *shard = &the_group.shards[i % shard_count];
        *(i < shard_count ? &shard->primary : &shard->replica) = node;
        /* A cluster's first node is the backend's own port. */
        if (i > 0 || kind != REDIS_CLUSTER_NODE) {
            the_group.members[members++] = node->port;
        }
    }
}

void group_stop(void)
{
    for (size_t i = 0; i < the_group.node_count; i++) {
        node_discard(&the_group.nodes[i]);
    }
    memset(&the_group, 0, sizeof the_group);
}

static void forget_data(const redis_node *node)
{
    unlink(TEXT("%s/dump.rdb", node->directory.bytes));
}

void group_restart(bool keep_data)
{
    for (redis_node *node = the_group.nodes; node < the_group.nodes + the_group.node_count; node++) {
        if (keep_data && node->pid) {
            node_text(node, "SAVE");
        }
        node_kill(node);
    }
    for (redis_node *node = the_group.nodes; node < the_group.nodes + the_group.node_count; node++) {
        if (!keep_data) {
            forget_data(node);
        }
        node_start(node);
    }
    for (size_t i = 0; i < the_group.shard_count && the_group.shards[i].replica; i++) {
        the_group.follow(&the_group.shards[i]);
    }
    the_group.await_ready();
}

size_t group_leftovers(void)
{
    size_t count = 0;
    for (size_t i = 0; i < the_group.shard_count; i++) {
        redis_node *primary = the_group.shards[i].primary;
        count += primary->pid ? node_leftovers(primary) : 1;
    }
    return count;
}

text hosts_of(const redis_node *nodes, size_t count, int port)
{
    text hosts;
    char *end = hosts.bytes + sprintf(hosts.bytes, "127.0.0.1:%d", port);
    for (size_t i = 1; i < count && port == nodes[0].port; i++) {
        end += sprintf(end, ",127.0.0.1:%d", nodes[i].port);
    }
    return hosts;
}

/* A frozen replica would not do: it reads the writes from its socket when it thaws. */
void shard_cut_replication(redis_shard *shard)
{
    node_text(shard->replica, "CONFIG SET masteruser nobody masterauth wrong");
    REQUIRE(node_number(shard->primary, "CLIENT KILL TYPE replica") == 1);
}

static long long replication_offset(redis_node *node)
{
    text info = node_text(node, "INFO replication");
    const char *field = strstr(info.bytes, "master_repl_offset:");
    REQUIRE(field);
    return strtoll(strchr(field, ':') + 1, NULL, 10);
}

void shard_await_replica(redis_shard *shard)
{
    EVENTUALLY(node_reply_has(shard->replica, "master_link_status:up", "INFO replication") &&
               node_reply_has(shard->primary, "state=online", "INFO replication"));
    long long written = replication_offset(shard->primary);
    EVENTUALLY(replication_offset(shard->replica) >= written);
}

static void restore_replication(redis_node *node)
{
    node_text(node, "CONFIG SET masteruser %s masterauth %s", "", "");
}

void shard_promote(redis_shard *shard)
{
    *shard = (redis_shard){shard->replica, shard->primary};
    the_group.promote(shard);
    restore_replication(shard->primary);
}

void shard_fail_over(redis_shard *shard)
{
    node_kill(shard->primary);
    shard_promote(shard);
}

void shard_repair(redis_shard *shard)
{
    if (!shard->replica->pid) {
        forget_data(shard->replica);
        node_start(shard->replica);
    }
    restore_replication(shard->replica);
    the_group.follow(shard);
    the_group.await_ready();
}
