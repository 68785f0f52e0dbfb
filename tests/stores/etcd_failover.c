/* A cluster of three, whose nodes are killed or frozen under load. */
#include "etcd_cases.h"

enum {
    NODES = 3,
    TTL_MS = 8000,
    GRANTS_BETWEEN_FAULTS = 10
};

typedef struct worker {
    pthread_t thread;
    onelock_store *store;
    onelock_lock *steady; /* held throughout */
    atomic_int grants;
} worker;

static struct {
    worker workers[NODES];
    atomic_bool stopping;
    atomic_int inside;
    _Atomic uint64_t last_token;
    atomic_int faults;
} load;

static void *contend(void *data)
{
    worker *worker = data;
    for (int64_t end = now_ms() + 6 * PATIENCE_MS; !load.stopping && now_ms() < end;) {
        onelock_lock *lock;
        onelock_error why;
        if (onelock_acquire(worker->store, "counter", ONELOCK_OPTIONS(.wait_ms = PATIENCE_MS), &lock, &why) !=
            ONELOCK_OK) {
            print_error("%s\n", why.message);
            load.faults++;
            break;
        }
        uint64_t token = onelock_token(lock);
        load.faults += load.inside++ != 0 || atomic_exchange(&load.last_token, token) >= token;
        usleep(10000);
        load.inside--;
        /* A release may go unanswered, and is then made later. */
        load.faults += onelock_release(lock, NULL) == ONELOCK_LOST;
        worker->grants++;
    }
    return NULL;
}

/* Each node has a handle that is connected to it. */
static void start_load(const etcd_cluster *cluster)
{
    load.stopping = false;
    load.last_token = 0;
    load.faults = 0;
    for (size_t i = 0; i < NODES; i++) {
        worker *worker = &load.workers[i];
        worker->store = open_url(
            TEXT("etcd://%s?ttl=%dms&timeout=1s", etcd_cluster_hosts(cluster, i).bytes, TTL_MS), NULL);
        worker->steady = hold_when_free(worker->store, TEXT("steady:%zu", i));
        REQUIRE(pthread_create(&worker->thread, NULL, contend, worker) == 0);
    }
}

/* Until each handle has had more grants, and a renewal that was sent after now. */
static void await_progress(void)
{
    int64_t ends_now = now_ms() + TTL_MS;
    for (worker *worker = load.workers; worker < load.workers + NODES; worker++) {
        int enough = worker->grants + GRANTS_BETWEEN_FAULTS;
        EVENTUALLY(worker->grants >= enough);
        EVENTUALLY(now_ms() + onelock_remaining_ms(worker->steady) > ends_now ||
                   !onelock_held(worker->steady));
        assert_true(onelock_held(worker->steady));
    }
}

static void stop_load(void)
{
    load.stopping = true;
    for (size_t i = 0; i < NODES; i++) {
        worker *worker = &load.workers[i];
        pthread_join(worker->thread, NULL);
        onelock_store *rival = load.workers[(i + 1) % NODES].store;
        assert_int_equal(inspect(rival, TEXT("steady:%zu", i)).token, onelock_token(worker->steady));
        release(worker->steady);
    }
    assert_int_equal(load.faults, 0);
}

static void kill_for_a_while(etcd_cluster *cluster, size_t node)
{
    etcd_node_kill(cluster, node);
    await_progress();
    etcd_node_restart(cluster, node);
    etcd_cluster_await(cluster);
}

CASE(killing_a_connected_node_or_the_leader_costs_no_hold, 0)
{
    etcd_cluster *cluster = start_own_cluster((etcd_cluster){.size = NODES});
    start_load(cluster);
    await_progress();
    kill_for_a_while(cluster, (etcd_cluster_leader(cluster) + 1) % NODES);
    kill_for_a_while(cluster, etcd_cluster_leader(cluster));
    kill_for_a_while(cluster, etcd_cluster_leader(cluster));
    stop_load();
    stop_own_cluster();
}

CASE(a_leader_that_falls_silent_costs_no_hold, 0)
{
    etcd_cluster *cluster = start_own_cluster((etcd_cluster){.size = NODES});
    start_load(cluster);
    process_freeze(cluster->nodes[etcd_cluster_leader(cluster)].pid);
    await_progress();
    stop_load();
    stop_own_cluster();
}

CASE(without_a_quorum_nothing_is_granted_or_renewed, 0)
{
    etcd_cluster *cluster = start_own_cluster((etcd_cluster){.size = NODES});
    size_t leader = etcd_cluster_leader(cluster);
    onelock_store *store =
        open_url(TEXT("etcd://%s?ttl=2s&timeout=500ms", etcd_cluster_hosts(cluster, leader).bytes), NULL);
    onelock_lock *lock = hold_when_free(store, "key");
    etcd_node_kill(cluster, (leader + 1) % NODES);
    etcd_node_kill(cluster, (leader + 2) % NODES);
    refusal_of(store, "other", ONELOCK_UNAVAILABLE);
    EVENTUALLY(!onelock_held(lock));
    etcd_node_restart(cluster, (leader + 1) % NODES);
    onelock_lock *next = hold_when_free(store, "key");
    assert_true(onelock_token(next) > onelock_token(lock));
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
    release(next);
    stop_own_cluster();
}
