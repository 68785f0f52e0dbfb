/* ZooKeeper and etcd, on three nodes. */
#include "servers/etcd_cluster.h"
#include "servers/zookeeper_server.h"
#include "torture/deployment.h"

static void kill_zookeeper_leader(random_state *rng)
{
    size_t leader = zookeeper_leader();
    zookeeper_kill(leader);
    sleep_random(rng);
    zookeeper_restart(leader);
}

static void freeze_zookeeper_node(random_state *rng)
{
    freeze_server(zookeeper_pid(random_index(rng, ZOOKEEPER_NODES)), rng);
}

/* Half of the time it is the leader. */
static void isolate_zookeeper_node(random_state *rng)
{
    size_t node = random_index(rng, 2) ? zookeeper_leader() : random_index(rng, ZOOKEEPER_NODES);
    isolate_server(zookeeper_pid(node), rng);
    zookeeper_await_serving();
}

static etcd_cluster cluster = {"etcd", .size = ETCD_NODES_MAX};

static int start_cluster(void)
{
    etcd_cluster_start(&cluster);
    /* Where etcd_backend counts what is left. */
    etcd_single.nodes[0].port = cluster.nodes[0].port;
    return cluster.nodes[0].port;
}

static void stop_cluster(void)
{
    etcd_cluster_stop(&cluster);
}

static text cluster_url(int port)
{
    (void)port;
    text url;
    format_text(&url, "etcd://%s?", etcd_cluster_hosts(&cluster, 0).bytes);
    return url;
}

static backend cluster_backend;

static void make_cluster_backend(void)
{
    cluster_backend = etcd_backend;
    cluster_backend.start = start_cluster;
    cluster_backend.stop = stop_cluster;
    cluster_backend.url = cluster_url;
    /* Without it, a killed etcd forgets writes that it has confirmed. */
    cluster.syncs = true;
}

static void kill_etcd_leader(random_state *rng)
{
    size_t leader = etcd_cluster_leader(&cluster);
    etcd_node_kill(&cluster, leader);
    sleep_random(rng);
    etcd_node_restart(&cluster, leader);
    etcd_cluster_await(&cluster);
}

static void freeze_etcd_node(random_state *rng)
{
    freeze_server(cluster.nodes[random_index(rng, cluster.size)].pid, rng);
    etcd_cluster_await(&cluster);
}

static void restart_etcd(random_state *rng)
{
    (void)rng;
    etcd_cluster_stop(&cluster);
    for (size_t i = 0; i < cluster.size; i++) {
        etcd_node_restart(&cluster, i);
    }
    etcd_cluster_await(&cluster);
}

static void isolate_etcd_node(random_state *rng)
{
    isolate_server(
        cluster.nodes[random_index(rng, 2) ? etcd_cluster_leader(&cluster) : random_index(rng, cluster.size)]
            .pid,
        rng);
    etcd_cluster_await(&cluster);
}

/* clang-format off */
const deployment quorum_deployments[] = {
    {"zookeeper", &zookeeper_cluster_backend,
     .faults = {{"kill-leader", kill_zookeeper_leader, 0}, {"freeze-server", freeze_zookeeper_node, 0},
                {"restart", restart_servers, 0}}},
    {"etcd", &cluster_backend,
     {{"kill-leader", kill_etcd_leader, 0}, {"freeze-server", freeze_etcd_node, 0}, {"restart", restart_etcd, 0}},
     .prepare = make_cluster_backend},
    {"zookeeper-partitioned", &zookeeper_cluster_backend, {{"partition", isolate_zookeeper_node, 0}},
     .partitions = true},
    {"etcd-partitioned", &cluster_backend, {{"partition", isolate_etcd_node, 0}}, .prepare = make_cluster_backend,
     .partitions = true},
    {0},
};
/* clang-format on */
