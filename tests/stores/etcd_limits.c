/* Clusters with low limits or no space, and a process with no descriptors left. */
#include "etcd_fixture.h"

#include <sys/resource.h>

static onelock_store *open_on(const etcd_cluster *cluster, const char *options)
{
    return open_url(TEXT("etcd://127.0.0.1:%d?%s", cluster->nodes->port, options), NULL);
}

CASE(low_limits_on_a_request_change_no_result, 0)
{
    static const char *const limits[] = {"--max-txn-ops=4", "--max-txn-ops=16", "--max-request-bytes=16384",
                                         "--max-concurrent-streams=1"};
    static outcome outcomes[150];
    for (size_t limit = 0; limit < COUNT_OF(limits); limit++) {
        etcd_cluster *cluster = start_own_cluster((etcd_cluster){.size = 1, .flags = {limits[limit]}});
        onelock_store *store = open_on(cluster, "ttl=3s");
        for (size_t i = 0; i < COUNT_OF(outcomes); i++) {
            start_acquire(store, TEXT("%0*zu", ONELOCK_KEY_MAX, i), NULL, &outcomes[i]);
        }
        for (size_t i = 0; i < COUNT_OF(outcomes); i++) {
            EXPECT(ONELOCK_OK, await_outcome(&outcomes[i]));
        }
        assert_int_equal(count_listed(open_on(cluster, ""), "", 0), COUNT_OF(outcomes));
        int runs = 0;
        EXPECT(ONELOCK_OK, run_once(store, "done", 4, &runs, &error));
        await_renewal(outcomes[COUNT_OF(outcomes) - 1].lock);
        for (size_t i = 0; i < COUNT_OF(outcomes); i++) {
            outcomes[i].calls = 0;
            EXPECT(ONELOCK_OK,
                   onelock_release_async(outcomes[i].lock, NULL, record_outcome, &outcomes[i], &error));
        }
        for (size_t i = 0; i < COUNT_OF(outcomes); i++) {
            EXPECT(ONELOCK_OK, await_outcome(&outcomes[i]));
        }
        close_store(store);
    }
    stop_own_cluster();
}

CASE(a_limit_that_is_too_low_is_named, 0)
{
    etcd_cluster *cluster = start_own_cluster(
        (etcd_cluster){.size = 1, .flags = {"--max-txn-ops=3", "--max-request-bytes=500000"}});
    const char *url = TEXT("etcd://127.0.0.1:%d", cluster->nodes->port);
    expect_try_error(ONELOCK_EXHAUSTED, "--max-txn-ops", url);
    assert_sole_warning(findings_ignoring_version(url), "--max-request-bytes");
    stop_own_cluster();
}

CASE(the_most_keys_of_the_greatest_length_fit_in_one_call, 0)
{
    static char names[ONELOCK_KEYS_MAX][ONELOCK_KEY_MAX + 1];
    static const char *keys[ONELOCK_KEYS_MAX];
    for (size_t i = 0; i < ONELOCK_KEYS_MAX; i++) {
        snprintf(names[i], sizeof names[i], "%0*zu", ONELOCK_KEY_MAX, i);
        keys[i] = names[i];
    }
    onelock_store *store = open_store(TEXT("timeout=60s&prefix=%0*d", ONELOCK_PREFIX_MAX, 0));
    onelock_lock *lock;
    EXPECT(ONELOCK_OK, onelock_acquire_all(store, keys, ONELOCK_KEYS_MAX,
                                           ONELOCK_OPTIONS(.wait_ms = TEST_TIMEOUT_MS), &lock, &error));
    assert_int_equal(count_listed(store, "", 0), ONELOCK_KEYS_MAX);
    release(lock);
}

static void compact(const etcd_node *node)
{
    ETCDCTL(node->port, "compact", "--physical",
            TEXT("%.0f", etcd_node_metric(node, "etcd_debugging_mvcc_current_revision")));
}

CASE(a_compaction_disturbs_no_holder_or_waiter, 0)
{
    static outcome wait;
    onelock_store *store = open_store("");
    onelock_lock *lock = hold(store, "key");
    start_wait(open_store(""), "key", &wait);
    EVENTUALLY(etcd_node_metric(etcd_single.nodes, "etcd_debugging_mvcc_watcher_total") > 0);
    EXPECT(ONELOCK_OK, probe(store, "other"));
    compact(etcd_single.nodes);
    assert_int_equal(count_listed(store, "", 0), 1);
    release(lock);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    release(wait.lock);
}

CASE(a_full_cluster_refuses_writes_and_holders_keep_their_locks, 0)
{
    etcd_cluster *cluster = start_own_cluster(
        (etcd_cluster){.size = 1, .flags = {"--quota-backend-bytes=400000", "--backend-batch-limit=1"}});
    const etcd_node *node = cluster->nodes;
    onelock_store *store = open_on(cluster, "ttl=2s");
    onelock_lock *locks[] = {hold(store, "first"), hold(store, "second")};
    /* Locks alone must raise the alarm. */
    onelock_error why = {.status = ONELOCK_OK};
    for (int i = 0; i < 2000 && why.status == ONELOCK_OK; i++) {
        onelock_lock *lock;
        if (onelock_acquire(store, TEXT("%0*d", ONELOCK_KEY_MAX, i), NULL, &lock, &why) == ONELOCK_OK) {
            release(lock);
        }
    }
    assert_int_equal(why.status, ONELOCK_EXHAUSTED);
    assert_contains(why.message, "past its quota");
    assert_contains(error_of_try(store, "other", ONELOCK_EXHAUSTED).bytes, "alarm disarm");

    onelock_store *contender = open_on(cluster, "");
    EVENTUALLY(count_listed(contender, "", 0) == COUNT_OF(locks));
    double revision = etcd_node_metric(node, "etcd_debugging_mvcc_current_revision");
    /* For longer than etcd's lease of 3 s. */
    THROUGHOUT(3600, onelock_held(locks[0]) && onelock_held(locks[1]));
    assert_true(etcd_node_metric(node, "etcd_debugging_mvcc_current_revision") == revision);
    assert_int_equal(inspect(contender, "first").token, onelock_token(locks[0]));
    release(locks[0]);
    assert_false(inspect(contender, "first").held);

    compact(node);
    ETCDCTL(node->port, "defrag");
    ETCDCTL(node->port, "alarm", "disarm");
    EXPECT(ONELOCK_OK, probe(store, "other"));
    await_renewal(locks[1]);
    release(locks[1]);
    stop_own_cluster();
}

static atomic_int failures;

static bool inspect_often(size_t index, void *store)
{
    (void)index;
    for (int i = 0; i < 50; i++) {
        onelock_report *report;
        failures += onelock_inspect(store, "key", &report, NULL) != ONELOCK_OK;
        onelock_report_free(report);
    }
    return true;
}

CASE(calls_share_the_connection_when_no_other_can_be_opened, 0)
{
    onelock_store *store = open_store("");
    onelock_store *unconnected = open_store("");
    onelock_lock *lock = hold(store, "key");
    struct rlimit usual;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &usual) == 0);
    /* The standard streams fill this limit. */
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, usual.rlim_max}) == 0);
    on_threads(4, inspect_often, store);
    onelock_report *report;
    onelock_error why;
    onelock_status status = onelock_inspect(unconnected, "key", &report, &why);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &usual) == 0);
    assert_int_equal(failures, 0);
    assert_int_equal(status, ONELOCK_EXHAUSTED);
    assert_contains(why.message, "Too many open files");
    release(lock);
}
