/* A cluster of three, whose nodes are killed or frozen under load. */
#include "etcd_fixture.h"
#include "harness/load.h"

enum {
    NODES = 3
};

/* Each node has a handle that is connected to it. */
static void start_load(const etcd_cluster *cluster)
{
    for (size_t i = 0; i < NODES; i++) {
        load_add(open_url(TEXT("etcd://%s?ttl=8s&timeout=1s", etcd_cluster_hosts(cluster, i).bytes), NULL));
    }
}

static void kill_and_restart(etcd_cluster *cluster, size_t node)
{
    etcd_node_kill(cluster, node);
    load_await_progress();
    etcd_node_restart(cluster, node);
    etcd_cluster_await(cluster);
}

CASE(holds_survive_the_death_of_a_connected_node_or_the_leader, 0)
{
    etcd_cluster *cluster = start_own_cluster((etcd_cluster){.size = NODES});
    start_load(cluster);
    load_await_progress();
    kill_and_restart(cluster, (etcd_cluster_leader(cluster) + 1) % NODES);
    kill_and_restart(cluster, etcd_cluster_leader(cluster));
    kill_and_restart(cluster, etcd_cluster_leader(cluster));
    load_stop();
    stop_own_cluster();
}

CASE(holds_survive_a_frozen_leader, 0)
{
    etcd_cluster *cluster = start_own_cluster((etcd_cluster){.size = NODES});
    start_load(cluster);
    process_freeze(cluster->nodes[etcd_cluster_leader(cluster)].pid);
    load_await_progress();
    load_stop();
    stop_own_cluster();
}

CASE(without_a_quorum_nothing_is_granted_renewed_or_answered, 0)
{
    etcd_cluster *cluster = start_own_cluster((etcd_cluster){.size = NODES});
    size_t leader = etcd_cluster_leader(cluster);
    onelock_store *store =
        open_url(TEXT("etcd://%s?ttl=2s&timeout=500ms", etcd_cluster_hosts(cluster, leader).bytes), NULL);
    onelock_lock *lock = hold_when_free(store, "key");
    int runs = 0;
    EVENTUALLY(run_once(store, "done", 4, &runs, NULL) == ONELOCK_OK);
    etcd_node_kill(cluster, (leader + 1) % NODES);
    etcd_node_kill(cluster, (leader + 2) % NODES);
    onelock_report *report;
    EXPECT(ONELOCK_UNAVAILABLE, onelock_inspect(store, "key", &report, &error));
    EXPECT(ONELOCK_UNAVAILABLE, run_once(store, "done", 4, &runs, &error));
    EXPECT(ONELOCK_UNAVAILABLE, onelock_list(store, "", 0, &report, &error));
    EXPECT(ONELOCK_UNAVAILABLE, onelock_break(store, "free", 0, NULL, &error));
    error_of_try(store, "other", ONELOCK_UNAVAILABLE);
    EVENTUALLY(!onelock_held(lock));
    etcd_node_restart(cluster, (leader + 1) % NODES);
    onelock_lock *next = hold_when_free(store, "key");
    assert_true(onelock_token(next) > onelock_token(lock));
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
    release(next);
    stop_own_cluster();
}
