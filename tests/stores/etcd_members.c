/* URLs that name a learner, or members of different clusters. */
#include "etcd_fixture.h"
#include "stores/etcd/client.h"

CASE(a_learner_is_skipped_whatever_error_code_it_gives, 0)
{
    /* The codes from etcd 3.4, etcd 3.6 and the proxy. */
    const grpc_code codes[] = {14, GRPC_FAILED_PRECONDITION, 2};
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        assert_int_equal(classify_error(codes[i], "etcdserver: rpc not supported for learner").cause,
                         CAUSE_THIS_MEMBER);
    }
    etcd_cluster *cluster = start_own_cluster((etcd_cluster){.size = 1});
    etcd_cluster_add_learner(cluster);
    const char *url = TEXT("etcd://%s", etcd_cluster_hosts(cluster, 1).bytes);
    /* Each call is the first of a new handle. */
    onelock_lock *lock = hold(open_url(url, NULL), "key");
    assert_true(inspect(open_url(url, NULL), "key").held);
    assert_int_equal(count_listed(open_url(url, NULL), "", 0), 1);
    int runs = 0;
    EXPECT(ONELOCK_OK, run_once(open_url(url, NULL), "done", 4, &runs, &error));
    EXPECT(ONELOCK_OK, onelock_forget(open_url(url, NULL), "done", NULL, &error));
    EXPECT(ONELOCK_OK, onelock_break(open_url(url, NULL), "key", 0, NULL, &error));
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
    assert_sole_warning(findings_ignoring_version(url), "is a learner");
    expect_try_error(ONELOCK_UNAVAILABLE, "name a voting member",
                     TEXT("etcd://127.0.0.1:%d", cluster->nodes[1].port));
    stop_own_cluster();
}

CASE(members_of_different_clusters_are_refused, 0)
{
    int other = start_own_cluster((etcd_cluster){.size = 1})->nodes->port;
    const char *url = TEXT("etcd://127.0.0.1:%d,127.0.0.1:%d", other, the_port);
    expect_try_error(ONELOCK_INVALID, "different clusters", url);
    expect_try_error(ONELOCK_INVALID, "different clusters",
                     TEXT("etcd://127.0.0.1:%d,127.0.0.1:%d", the_port, other));
    onelock_report *report;
    EXPECT(ONELOCK_INVALID, onelock_inspect(open_url(url, NULL), "key", &report, &error));
    stop_own_cluster();
}

CASE(a_handle_does_not_fail_over_to_another_cluster, 0)
{
    relay *first;
    open_relayed("", &first);
    etcd_cluster *other = start_own_cluster((etcd_cluster){.size = 1});
    etcd_node_kill(other, 0);
    onelock_store *store =
        open_url(TEXT("etcd://127.0.0.1:%d,127.0.0.1:%d", relay_port(first), other->nodes->port), NULL);
    onelock_lock *lock = hold(store, "mine");
    onelock_lock *contenders = hold(open_store(""), "theirs");
    etcd_node_restart(other, 0);
    etcd_cluster_await(other);

    relay_set(first, RELAY_CUT);
    onelock_report *report;
    onelock_error why;
    assert_int_equal(onelock_inspect(store, "theirs", &report, &why), ONELOCK_UNAVAILABLE);
    assert_contains(why.message, "another cluster");
    error_of_try(store, "theirs", ONELOCK_UNAVAILABLE);
    relay_set(first, RELAY_FORWARD);
    EXPECT(ONELOCK_BUSY, probe(store, "theirs"));
    release(lock);
    release(contenders);
    stop_own_cluster();
}

CASE(a_handle_follows_a_cluster_that_is_recreated_with_another_id, 0)
{
    etcd_cluster *cluster = start_own_cluster((etcd_cluster){.size = 1});
    int port = cluster->nodes->port;
    const char *url = TEXT("etcd://127.0.0.1:%d,localhost:%d", port, port);
    onelock_store *store = open_url(url, NULL);
    EXPECT(ONELOCK_OK, probe(store, "key"));
    findings before = findings_of(url);
    etcd_cluster_stop(cluster);
    cluster->flags[0] = "--initial-cluster-token=restored";
    etcd_cluster_start(cluster);
    assert_string_not_equal(findings_of(url).identity, before.identity);
    EXPECT(ONELOCK_OK, probe(store, "key"));
    stop_own_cluster();
}
