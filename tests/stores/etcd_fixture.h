/* Helpers for etcd's own cases. */
#ifndef ONELOCK_TESTS_STORES_ETCD_FIXTURE_H
#define ONELOCK_TESTS_STORES_ETCD_FIXTURE_H

#include "harness/checkup.h"
#include "harness/runner.h"
#include "servers/etcd_cluster.h"

/* Starts a second cluster, apart from the backend's, and first stops any that a failed case has left. */
etcd_cluster *start_own_cluster(etcd_cluster config);
void stop_own_cluster(void);

/* As start_own_cluster, with the users root:sesame and app:hunter/2. Logins are not enabled yet. `app` may
 * write under /locks/ and read under /seen/. */
etcd_cluster *start_with_users(void);

/* As findings_of, without the warning of an old version, which depends on the etcd that is installed. */
findings findings_ignoring_version(const char *url);

/* Calls run-once with work that gives a result of that size, and adds to *runs if the work is done. */
onelock_status run_once(onelock_store *store, const char *key, size_t size, int *runs, onelock_error *error);

/* Returns once the hold has been renewed. */
void await_renewal(const onelock_lock *lock);

/* Runs etcdctl to its end, and fails the case if it fails. */
#define ETCDCTL(port, ...)                                                                                   \
    server_prepare((const char *[]){"etcdctl", TEXT("--endpoints=127.0.0.1:%d", (port)), __VA_ARGS__, NULL})

#endif
