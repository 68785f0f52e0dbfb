/* What etcd's own cases share. */
#ifndef ONELOCK_TESTS_ETCD_CASES_H
#define ONELOCK_TESTS_ETCD_CASES_H

#include "support/etcd_cluster.h"
#include "support/stage.h"

/* Starts a cluster beside the backend's, and first stops any that a failed case has left. */
etcd_cluster *start_own_cluster(etcd_cluster plan);
void stop_own_cluster(void);

/* Runs etcdctl to its end, and fails the case if it fails. */
#define ETCDCTL(port, ...)                                                                                   \
    server_prepare((const char *[]){"etcdctl", TEXT("--endpoints=127.0.0.1:%d", (port)), __VA_ARGS__, NULL})

#endif
