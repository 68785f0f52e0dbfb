/* Another client of zookeeper_backend's server. Each call fails the case unless it succeeds. */
#ifndef ONELOCK_TESTS_STORES_ZOOKEEPER_PEER_H
#define ONELOCK_TESTS_STORES_ZOOKEEPER_PEER_H

#include "harness/runner.h"
#include "servers/zookeeper_server.h"

#include <zookeeper/zookeeper.h>

/* Ends any session that a failed case has left. */
void peer_connect(void);
void peer_close(void);

/* Returns the new node's path. */
text peer_create(const char *path, const char *data, int mode);
/* Whether the server allows a node with that path, which must not exist. */
bool peer_may_create(const char *path);
void peer_delete(const char *path);
bool peer_exists(const char *path);
int peer_count_children(const char *path); /* 0 if the node is missing */

/* `stat` may be NULL. */
text peer_read(const char *path, struct Stat *stat);

/* The name of the node's one child. */
text peer_only_child(const char *path);

#endif
