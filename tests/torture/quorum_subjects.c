/* ZooKeeper and etcd, on three nodes. */
#include "servers/etcd_cluster.h"
#include "servers/zookeeper_server.h"
#include "torture/subject.h"

static void kill_zookeeper_leader(random_state *random_state)
{
    size_t leader = zookeeper_leader();
    zookeeper_kill(leader);
    let_time_pass(random_state);
    zookeeper_restart(leader);
}

static void freeze_zookeeper_node(random_state *random_state)
{
    freeze_server(zookeeper_pid(random_index(random_state, ZOOKEEPER_NODES)), random_state);
}

/* Half of the time it is the leader. */
static void isolate_zookeeper_node(random_state *random_state)
{
    size_t node =
        random_index(random_state, 2) ? zookeeper_leader() : random_index(random_state, ZOOKEEPER_NODES);
    isolate_server(zookeeper_pid(node), random_state);
    zookeeper_await_serving();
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

static void kill_etcd_leader(random_state *random_state)
{
    size_t leader = etcd_cluster_leader(&trio);
    etcd_node_kill(&trio, leader);
    let_time_pass(random_state);
    etcd_node_restart(&trio, leader);
    etcd_cluster_await(&trio);
}

static void freeze_etcd_node(random_state *random_state)
{
    freeze_server(trio.nodes[random_index(random_state, trio.size)].pid, random_state);
    etcd_cluster_await(&trio);
}

static void restart_etcd(random_state *random_state)
{
    (void)random_state;
    etcd_cluster_stop(&trio);
    for (size_t i = 0; i < trio.size; i++) {
        etcd_node_restart(&trio, i);
    }
    etcd_cluster_await(&trio);
}

static void isolate_etcd_node(random_state *random_state)
{
    isolate_server(trio.nodes[random_index(random_state, 2) ? etcd_cluster_leader(&trio)
                                                            : random_index(random_state, trio.size)]
                       .pid,
                   random_state);
    etcd_cluster_await(&trio);
}

/* clang-format off */
const subject quorum_subjects[] = {
    {"zookeeper", &zookeeper_cluster_backend,
     .faults = {{"kill-leader", kill_zookeeper_leader, 0}, {"freeze-server", freeze_zookeeper_node, 0},
                {"restart", restart_servers, 0}}},
    {"etcd", &trio_backend,
     {{"kill-leader", kill_etcd_leader, 0}, {"freeze-server", freeze_etcd_node, 0}, {"restart", restart_etcd, 0}},
     .prepare = make_trio_backend},
    {"zookeeper-partitioned", &zookeeper_cluster_backend, {{"partition", isolate_zookeeper_node, 0}},
     .partitions = true},
    {"etcd-partitioned", &trio_backend, {{"partition", isolate_etcd_node, 0}}, .prepare = make_trio_backend,
     .partitions = true},
    {0},
};
/* clang-format on */
