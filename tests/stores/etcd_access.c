/* TLS, users and roles. */
#include "etcd_fixture.h"
#include "servers/sql_server.h"

static etcd_cluster *start_with_tls(bool wants_certificates)
{
    static text flags[3];
    format_text(&flags[0], "--cert-file=%s", tls_file("server.crt").bytes);
    format_text(&flags[1], "--key-file=%s", tls_file("server.key").bytes);
    format_text(&flags[2], "--trusted-ca-file=%s", tls_file("ca.crt").bytes);
    return start_own_cluster((etcd_cluster){
        .size = 1,
        .tls = true,
        .flags = {flags[0].bytes, flags[1].bytes, wants_certificates ? flags[2].bytes : NULL,
                  "--client-cert-auth"},
    });
}

static void check_handoff(onelock_store *store, onelock_store *contender, const char *key,
                          const etcd_node *node)
{
    static outcome wait;
    onelock_lock *lock = hold(store, key);
    start_wait(contender, key, &wait);
    await_waiters(store, key, 1);
    EVENTUALLY(etcd_node_metric(node, "etcd_debugging_mvcc_watcher_total") > 0);
    release(lock);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    release(wait.lock);
}

CASE(tls_verifies_the_authority_and_the_host_name, 0)
{
    const etcd_node *node = start_with_tls(false)->nodes;
    int port = node->tls_port;
    text ca = tls_file("ca.crt");
    check_handoff(open_url(TEXT("etcds://localhost:%d?cacert=%s", port, ca.bytes), NULL),
                  open_url(TEXT("etcd://127.0.0.1:%d?sni=localhost&cacert=%s", port, ca.bytes), NULL), "key",
                  node);
    const char *untrusted[] = {
        TEXT("etcds://127.0.0.1:%d?cacert=%s", port, ca.bytes),
        /* Reading all of the system's authorities is slow under a sanitizer. */
        TEXT("etcds://localhost:%d?timeout=%dms", port, TEST_TIMEOUT_MS),
        TEXT("etcds://localhost:%d?cacert=%s", port, tls_file("stranger.crt").bytes),
    };
    for (size_t i = 0; i < COUNT_OF(untrusted); i++) {
        text why = error_of_try(open_url(untrusted[i], NULL), "key", ONELOCK_DENIED);
        assert_contains(why.bytes, "not trusted");
    }
    text why = error_of_try(open_url(TEXT("etcd://localhost:%d", port), NULL), "key", ONELOCK_UNAVAILABLE);
    assert_contains(why.bytes, "etcds://");
    error_of_try(open_url(TEXT("etcds://localhost:%d?timeout=500ms", node->port), NULL), "key",
                 ONELOCK_UNAVAILABLE);
    why = error_of_try(open_url(TEXT("etcds://localhost:%d?cacert=/dev/null", port), NULL), "key",
                       ONELOCK_INVALID);
    assert_contains(why.bytes, "CA file");
    stop_own_cluster();
}

CASE(tls_presents_a_client_certificate, 0)
{
    const etcd_node *node = start_with_tls(true)->nodes;
    const char *base = TEXT("etcds://localhost:%d?cacert=%s", node->tls_port, tls_file("ca.crt").bytes);
    const char *with_certificate = TEXT("%s&cert=%s", base, tls_file("server.crt").bytes);
    const char *url = TEXT("%s&key=%s", with_certificate, tls_file("server.key").bytes);
    check_handoff(open_url(url, NULL), open_url(url, NULL), "key", node);
    text why = error_of_try(open_url(TEXT("%s&key=%s", with_certificate, tls_file("ca.key").bytes), NULL),
                            "key", ONELOCK_INVALID);
    assert_contains(why.bytes, "client key");

    /* With TLS 1.3 the connection's reset can arrive before the alert that gives the reason. */
    onelock_lock *lock;
    onelock_error refusal;
    onelock_status status = onelock_acquire(open_url(base, NULL), "key", NULL, &lock, &refusal);
    assert_true(status == ONELOCK_DENIED || status == ONELOCK_UNAVAILABLE);
    assert_contains(refusal.message, "certificate");
    stop_own_cluster();
}

#define AS_ROOT "--user=root:sesame"

static onelock_store *open_as(const char *credentials, const etcd_cluster *cluster)
{
    return open_url(TEXT("etcd://%s127.0.0.1:%d", credentials, cluster->nodes->port), NULL);
}

CASE(a_user_gets_what_its_role_allows, 0)
{
    etcd_cluster *cluster = start_with_users();
    onelock_store *store = open_as("app:hunter%2F2@", cluster);
    EXPECT(ONELOCK_OK, probe(store, "other"));
    ETCDCTL(cluster->nodes->port, "auth", "enable");
    check_handoff(store, open_as("app:hunter%2F2@", cluster), "/locks/key", cluster->nodes);
    text why = error_of_try(store, "other", ONELOCK_DENIED);
    assert_contains(why.bytes, "permission denied");
    error_of_try(store, "/seen/key", ONELOCK_DENIED);
    assert_false(inspect(store, "/seen/key").held);
    onelock_store *root = open_as("root:sesame@", cluster);
    onelock_lock *sharing_a_lease[] = {hold(root, "/seen/key"), hold(root, "unseen")};
    assert_true(inspect(store, "/seen/key").held);
    release(sharing_a_lease[0]);
    release(sharing_a_lease[1]);
    why = error_of_try(open_as("", cluster), "/locks/key", ONELOCK_DENIED);
    assert_contains(why.bytes, "give a user and a password");
    why = error_of_try(open_as("app:hunter3@", cluster), "/locks/key", ONELOCK_DENIED);
    assert_contains(why.bytes, "authentication failed");
    assert_null(strstr(why.bytes, "hunter"));

    /* Enough at once that some share a transaction. */
    static outcome tries[100];
    for (size_t i = 0; i < COUNT_OF(tries); i++) {
        start_acquire(store, TEXT("%s%zu", i % 2 ? "/locks/" : "/seen/", i), NULL, &tries[i]);
    }
    for (size_t i = 0; i < COUNT_OF(tries); i++) {
        EXPECT(i % 2 ? ONELOCK_OK : ONELOCK_DENIED, await_outcome(&tries[i]));
        release(tries[i].lock);
    }
    stop_own_cluster();
}

CASE(a_checkup_warns_of_a_role_that_does_not_cover_the_prefix, 0)
{
    int port = start_with_users()->nodes->port;
    ETCDCTL(port, "auth", "enable");
    const char *url = TEXT("etcd://app:hunter%%2F2@127.0.0.1:%d", port);
    assert_int_equal(findings_ignoring_version(TEXT("%s?prefix=/locks/", url)).warning_count, 0);
    assert_true(warns_of(TEXT("%s?prefix=/seen/", url), "--prefix readwrite \"/seen/\""));
    assert_true(warns_of(url, "lacks rights"));
    findings found;
    EXPECT(ONELOCK_DENIED, checkup_of_url(TEXT("etcd://app:wrong@127.0.0.1:%d", port), &found, &error));
    stop_own_cluster();
}

static double count_logins(const etcd_cluster *cluster)
{
    return etcd_node_metric(cluster->nodes, "grpc_server_started_total{grpc_method=\"Authenticate\","
                                            "grpc_service=\"etcdserverpb.Auth\",grpc_type=\"unary\"}");
}

CASE(no_password_goes_to_a_server_that_is_not_trusted, 0)
{
    etcd_cluster *cluster = start_with_tls(false);
    int port = cluster->nodes->tls_port;
    text ca = tls_file("ca.crt");
    const char *untrusted[] = {
        TEXT("etcds://app:secret@127.0.0.1:%d?cacert=%s", port, ca.bytes),
        TEXT("etcds://app:secret@localhost:%d?cacert=%s&sni=other.example", port, ca.bytes),
        TEXT("etcd://app:secret@localhost:%d?cacert=%s", port, tls_file("stranger.crt").bytes),
    };
    for (size_t i = 0; i < COUNT_OF(untrusted); i++) {
        expect_try_error(ONELOCK_DENIED, "not trusted", untrusted[i]);
    }
    /* The client must not fall back to plain text on a port without TLS. */
    expect_try_error(
        ONELOCK_UNAVAILABLE, "",
        TEXT("etcds://app:secret@localhost:%d?cacert=%s&timeout=300ms", cluster->nodes->port, ca.bytes));
    assert_true(count_logins(cluster) <= 0);
    EXPECT(ONELOCK_OK,
           probe(open_url(TEXT("etcds://app:secret@localhost:%d?cacert=%s", port, ca.bytes), NULL), "key"));
    assert_true(count_logins(cluster) == 1);
    stop_own_cluster();
}

CASE(a_hold_survives_the_expiry_of_its_login, 0)
{
    etcd_cluster *cluster = start_with_users();
    ETCDCTL(cluster->nodes->port, "auth", "enable");
    /* The login expires between two renewals. */
    onelock_store *store =
        open_url(TEXT("etcd://app:hunter%%2F2@127.0.0.1:%d?ttl=12s", cluster->nodes->port), NULL);
    onelock_lock *lock = hold(store, "/locks/key");
    double logins = count_logins(cluster);
    for (int64_t give_up = now_ms() + TEST_TIMEOUT_MS; count_logins(cluster) == logins;) {
        THROUGHOUT(250, onelock_held(lock) && now_ms() < give_up);
    }
    ETCDCTL(cluster->nodes->port, AS_ROOT, "role", "add", "unrelated");
    EXPECT(ONELOCK_OK, probe(store, "/locks/other"));
    release(lock);
    stop_own_cluster();
}
