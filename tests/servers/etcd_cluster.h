/* Real etcd clusters on loopback. Call these from the main thread, because a node dies when the thread that
 * started it ends. */
#ifndef ONELOCK_TESTS_SERVERS_ETCD_CLUSTER_H
#define ONELOCK_TESTS_SERVERS_ETCD_CLUSTER_H

#include "harness/process.h"

enum {
    ETCD_NODES_MAX = 3,
    ETCD_FLAGS_MAX = 8
};

typedef struct etcd_node {
    pid_t pid; /* 0 while it is down */
    int port;
    int peer_port;
    int tls_port; /* 0 unless the cluster has `tls` */
    bool is_learner;
} etcd_node;

typedef struct etcd_cluster {
    const char *name; /* of its directory */
    size_t size;
    bool tls;                          /* each node has a port for TLS too; give the files as flags */
    bool syncs;                        /* it waits for the disk, which only a benchmark needs */
    const char *flags[ETCD_FLAGS_MAX]; /* extra flags; they must last as long as the cluster */
    etcd_node nodes[ETCD_NODES_MAX];
} etcd_cluster;

/* Starts every node with no data, on the ports that it had before, if any. Returns once all serve. */
void etcd_cluster_start(etcd_cluster *cluster);
/* Kills the nodes that are up. */
void etcd_cluster_stop(etcd_cluster *cluster);

/* Adds a node that does not vote, and returns once it has a leader. */
void etcd_cluster_add_learner(etcd_cluster *cluster);

/* Starts `etcd grpc-proxy` in front of the first node, and waits for it. End it with process_end. */
pid_t etcd_proxy_start(const etcd_cluster *cluster, int *port);

void etcd_node_kill(etcd_cluster *cluster, size_t node);
/* Starts a killed node on its data, and does not wait for it. */
void etcd_node_restart(etcd_cluster *cluster, size_t node);
/* Returns once every node that is up serves, which needs a quorum. */
void etcd_cluster_await(const etcd_cluster *cluster);

/* Waits until there is a leader. */
size_t etcd_cluster_leader(const etcd_cluster *cluster);

/* "HOST:PORT,...", beginning with the node `first`, which a new handle connects to. */
text etcd_cluster_hosts(const etcd_cluster *cluster, size_t first);

/* The value of one of a node's Prometheus metrics; -1 if the node does not report it. */
double etcd_node_metric(const etcd_node *node, const char *name);

/* ---- etcd_server.c ---- */

/* The one node that etcd_backend runs. */
extern etcd_cluster etcd_single;

#endif
