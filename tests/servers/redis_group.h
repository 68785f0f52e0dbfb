/* Redis on several servers, and failing them over. One of these backends runs at a time, from its start to
 * its stop; each also exists for Valkey.
 *
 *   redis_cluster_backend     a cluster of three primaries
 *   redis_replicated_backend  the same, with a replica for each
 *   redis_sentinel_backend    a primary, a replica and three sentinels
 *
 * Nothing fails over unless it is told to. Call all of this from the main thread. */
#ifndef ONELOCK_TESTS_SERVERS_REDIS_GROUP_H
#define ONELOCK_TESTS_SERVERS_REDIS_GROUP_H

#include "servers/redis_node.h"

#define PRIMARY_NAME "locks"

/* Further abilities. */
enum {
    REDIS_CLUSTERED = 1 << 24,
    REDIS_SENTINELS = 1 << 25, /* it has sentinels */
    REDIS_REPLICATED = 1 << 26
};

enum {
    SHARDS_MAX = 3,
    SENTINEL_COUNT = 3
};

typedef struct redis_shard {
    redis_node *primary;
    redis_node *replica; /* NULL if there is none; after a failover, the old primary */
} redis_shard;

typedef struct redis_group {
    size_t shard_count;
    redis_shard shards[SHARDS_MAX];
    size_t node_count;
    redis_node nodes[2 * SHARDS_MAX];
    int members[2 * SHARDS_MAX + 1];

    /* What differs between a cluster and sentinels. Each makes the servers match `shards`. */
    void (*promote)(redis_shard *shard);
    void (*follow)(redis_shard *shard);
    void (*await_ready)(void);
} redis_group;

extern redis_group the_group;

redis_shard *shard_of(const char *key);

/* The replica gets no more writes, until shard_repair. */
void shard_cut_replication(redis_shard *shard);
/* Returns when the replica has all that the primary has. */
void shard_await_replica(redis_shard *shard);

/* Makes the replica the primary, whether the old one is alive, frozen or dead. Returns when the others
 * know. */
void shard_promote(redis_shard *shard);
/* Kills the primary first. */
void shard_fail_over(redis_shard *shard);
/* After any of the functions above, gives the primary a working replica again. Thaw a frozen node first. */
void shard_repair(redis_shard *shard);

/* ---- redis_cluster.c ---- */

/* The three steps of moving a key's slot to another shard. */
void slot_begin_move(const char *key, redis_shard *to);
void slot_move_keys(const char *key, redis_shard *to);
void slot_end_move(const char *key, redis_shard *to);

/* ---- redis_sentinel.c ---- */

extern redis_node the_sentinels[SENTINEL_COUNT];

/* Has the sentinels promote shard->primary, and returns when those from `first` on name it. */
void sentinels_promote(redis_shard *shard, size_t first);

/* ---- for those two files ---- */

void group_start(redis_kind kind, size_t shard_count, bool replicated);
void group_stop(void);
void group_restart(bool keep_data);
size_t group_leftovers(void);

/* The nodes' addresses, for a URL. If `port` is not the first node's, it is a relay's, and is the only
 * one. */
text hosts_of(const redis_node *nodes, size_t count, int port);

#endif
