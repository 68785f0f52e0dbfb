/* ZooKeeper servers: zookeeper_backend's single one, and the three of zookeeper_cluster_backend. */
#ifndef ONELOCK_TESTS_SERVERS_ZOOKEEPER_SERVER_H
#define ONELOCK_TESTS_SERVERS_ZOOKEEPER_SERVER_H

#include "servers/backend.h"

#include <sys/types.h>

#define ZOOKEEPER_ROOT "/test/locks"

enum {
    ZOOKEEPER_NODES = 3,
    ZOOKEEPER_SPARE = ZOOKEEPER_NODES, /* the node of zookeeper_start_spare */
    /* The single server grants any session up to an hour. */
    ZOOKEEPER_CLUSTER_SESSION_MAX_MS = 15000
};

/* Before the start: the servers wait for the disk, and their JVM compiles in full, as in production. */
void zookeeper_use_real_settings(void);

/* Nodes count from 0. The single server is node 0. */
int zookeeper_port(size_t node);
pid_t zookeeper_pid(size_t node);

/* The reply to a four-letter command, until the next call; "" if the node is down. */
const char *zookeeper_command(size_t node, const char *command);

/* The number after `name` in that reply, in decimal or hex; -1 if it is not there. */
long long zookeeper_number(size_t node, const char *command, const char *name);

/* Call these from the main thread. A restart keeps the node's data, and returns once every running node
 * serves and this one has caught up with the leader. */
void zookeeper_kill(size_t node);
void zookeeper_restart(size_t node);

typedef struct zookeeper_config {
    const char *settings;   /* more lines of zoo.cfg */
    const char *property;   /* one more -D for the JVM */
    int container_check_ms; /* how often empty containers are removed */
} zookeeper_config;

/* Replaces the servers with empty ones that have these settings, until the backend's next restart. */
void zookeeper_restart_with(zookeeper_config changes);

/* Returns once every running node serves. */
void zookeeper_await_serving(void);

/* Starts an extra, empty server, replacing any earlier one, and returns its port. It is
 * standalone unless the settings list servers, among which its id is 4. zookeeper_kill ends it. */
int zookeeper_start_spare(zookeeper_config changes);

/* A node's server.ID= line, without the newline. It also works for the spare before that has started. */
text zookeeper_server_line(size_t node);

/* Waits until there is a leader. */
size_t zookeeper_leader(void);

#endif
