/* Every call, through `etcd grpc-proxy`. */
#include "etcd_fixture.h"

#include <signal.h>

static pid_t proxy;

static void stop_proxy(void)
{
    if (proxy) {
        process_end(proxy, SIGKILL);
        proxy = 0;
    }
}

/* Returns its port. It first stops any that a failed case has left. */
static int start_proxy(const etcd_cluster *cluster)
{
    stop_proxy();
    int port;
    proxy = etcd_proxy_start(cluster, &port);
    return port;
}

static bool take_own_key(size_t index, void *store)
{
    return probe(store, TEXT("own:%zu", index)) == ONELOCK_OK;
}

CASE(a_lease_is_renewed_through_the_proxy_and_ends_with_its_holder, 0)
{
    relay *relay = relay_start(start_proxy(&etcd_single));
    /* The lease is 4 s, so after 0.2 s each take must send a keep-alive. */
    onelock_store *store = open_url(TEXT("etcd://127.0.0.1:%d?ttl=3800ms", relay_port(relay)), NULL);
    onelock_lock *lock = hold(store, "key");
    for (int i = 0; i < 2; i++) {
        await_renewal(lock);
        on_threads(8, take_own_key, store);
    }
    await_renewal(lock);
    /* The proxy would keep renewing if a keep-alive stream were left open. */
    relay_set(relay, RELAY_STALL);
    onelock_store *direct = open_store("");
    double renewals = etcd_node_metric(etcd_single.nodes, "etcd_debugging_lease_renewed_total");
    EVENTUALLY(!inspect(direct, "key").held);
    assert_false(onelock_held(lock));
    assert_true(etcd_node_metric(etcd_single.nodes, "etcd_debugging_lease_renewed_total") <= renewals + 1);
    relay_set(relay, RELAY_FORWARD);
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
    close_store(store);
    relay_stop(relay);
    stop_proxy();
    /* A tombstone may be left. */
    the_backend->restart(false);
}

CASE(the_proxys_cache_gives_no_stale_answer, 0)
{
    static outcome wait;
    const char *url = TEXT("etcd://127.0.0.1:%d", start_proxy(&etcd_single));
    onelock_store *store = open_url(url, NULL);
    /* The proxy does not see this handle's writes. */
    onelock_store *direct = open_store("");
    int runs = 0;
    for (int round = 1; round <= 2; round++) {
        assert_false(inspect(store, "key").held);
        assert_int_equal(count_listed(store, "", 0), 0);
        onelock_lock *lock = hold(direct, "key");
        assert_true(inspect(store, "key").held);
        assert_int_equal(count_listed(store, "", 0), 1);
        EXPECT(ONELOCK_BUSY, probe(store, "key"));
        start_wait(store, "key", &wait);
        await_waiters(direct, "key", 1);
        release(lock);
        EXPECT(ONELOCK_OK, await_outcome(&wait));
        EXPECT(ONELOCK_OK, onelock_break(store, "key", 0, NULL, &error));
        EXPECT(ONELOCK_LOST, onelock_release(wait.lock, &error));

        EXPECT(ONELOCK_OK, run_once(store, "done", ONELOCK_RESULT_MAX, &runs, &error));
        EXPECT(ONELOCK_OK, run_once(store, "done", ONELOCK_RESULT_MAX, &runs, &error));
        assert_int_equal(runs, round);
        EXPECT(ONELOCK_OK, onelock_forget(direct, "done", NULL, &error));
    }
    findings found = findings_ignoring_version(url);
    assert_int_equal(found.warning_count, 0);
    assert_contains(found.identity, "(a gRPC proxy)");
    assert_contains(found.unchecked, "--namespace");
    assert_sole_warning(findings_ignoring_version(TEXT("%s?ttl=1s", url)), "proxy delays each renewal");
    close_store(store);
    stop_proxy();
}

CASE(a_users_hold_is_renewed_through_the_proxy, 0)
{
    etcd_cluster *cluster = start_with_users();
    ETCDCTL(cluster->nodes->port, "auth", "enable");
    const char *url = TEXT("etcd://app:hunter%%2F2@127.0.0.1:%d?ttl=1800ms", start_proxy(cluster));
    onelock_store *store = open_url(url, NULL);
    onelock_lock *lock = hold(store, "/locks/key");
    assert_contains(error_of_try(store, "other", ONELOCK_DENIED).bytes, "permission denied");
    /* For longer than etcd's lease of 2 s. */
    THROUGHOUT(2600, onelock_held(lock));
    assert_int_equal(inspect(store, "/locks/key").token, onelock_token(lock));
    release(lock);
    assert_int_equal(findings_ignoring_version(TEXT("%s&prefix=/locks/", url)).warning_count, 0);
    close_store(store);
    stop_proxy();
    stop_own_cluster();
}

CASE(errors_keep_their_meaning_through_the_proxy, 0)
{
    etcd_cluster *cluster =
        start_own_cluster((etcd_cluster){.size = 1, .flags = {"--max-request-bytes=20000"}});
    onelock_store *store = open_url(TEXT("etcd://127.0.0.1:%d", start_proxy(cluster)), NULL);
    int runs = 0;
    onelock_error why;
    assert_int_not_equal(run_once(store, "large", 30000, &runs, &why), ONELOCK_OK);
    assert_contains(why.message, "--max-request-bytes");

    /* The handle's lease is gone, and it must get another. */
    etcd_cluster_stop(cluster);
    etcd_cluster_start(cluster);
    release(hold_when_free(store, "key"));
    close_store(store);
    stop_proxy();
    stop_own_cluster();
}
