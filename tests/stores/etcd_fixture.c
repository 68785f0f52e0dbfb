#include "etcd_fixture.h"

static etcd_cluster own;

etcd_cluster *start_own_cluster(etcd_cluster config)
{
    stop_own_cluster();
    own = config;
    own.name = "etcd-own";
    etcd_cluster_start(&own);
    return &own;
}

void stop_own_cluster(void)
{
    etcd_cluster_stop(&own);
}

etcd_cluster *start_with_users(void)
{
    etcd_cluster *cluster =
        start_own_cluster((etcd_cluster){.size = 1, .flags = {"--bcrypt-cost=4", "--auth-token-ttl=1"}});
    int port = cluster->nodes->port;
    ETCDCTL(port, "user", "add", "root:sesame");
    ETCDCTL(port, "user", "grant-role", "root", "root");
    ETCDCTL(port, "user", "add", "app:hunter/2");
    ETCDCTL(port, "role", "add", "locks");
    ETCDCTL(port, "role", "grant-permission", "locks", "--prefix", "readwrite", "/locks/");
    ETCDCTL(port, "role", "grant-permission", "locks", "--prefix", "read", "/seen/");
    ETCDCTL(port, "user", "grant-role", "app", "locks");
    return cluster;
}

findings findings_ignoring_version(const char *url)
{
    findings found = findings_of(url);
    char *bug = strstr(found.warnings, "bug 15247");
    if (bug) {
        char *start = memrchr(found.warnings, '\n', (size_t)(bug - found.warnings));
        const char *next = strchr(bug, '\n') + 1;
        memmove(start ? start + 1 : found.warnings, next, strlen(next) + 1);
        found.warning_count--;
    }
    return found;
}

typedef struct work {
    size_t size;
    int *runs;
} work;

static bool return_zeros(const onelock_lock *lock, onelock_result *result, void *data)
{
    (void)lock;
    static char zeros[ONELOCK_RESULT_MAX];
    const work *work = data;
    ++*work->runs;
    return onelock_result_append(result, zeros, work->size);
}

onelock_status run_once(onelock_store *store, const char *key, size_t size, int *runs, onelock_error *error)
{
    return onelock_once(store, key, ONELOCK_ONCE_OPTIONS(.wait_ms = 1), return_zeros, &(work){size, runs},
                        NULL, error);
}

void await_renewal(const onelock_lock *lock)
{
    int64_t end = now_ms() + onelock_remaining_ms(lock);
    EVENTUALLY(!onelock_held(lock) || now_ms() + onelock_remaining_ms(lock) > end + 100);
    assert_true(onelock_held(lock));
}
