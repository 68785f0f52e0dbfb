/* rediss://. The certificate names only localhost, and is also valid as a client certificate. */
#include "harness/runner.h"
#include "servers/sql_server.h"
#include "stores/redis_account.h"

static redis_node server;

static void start_with_tls(redis_node *node, redis_kind kind, const char *settings)
{
    node_discard(node);
    *node = (redis_node){.kind = kind, .tls = true};
    format_text(&node->settings, "tls-cert-file %s\ntls-key-file %s\ntls-ca-cert-file %s\n%s",
                tls_file("server.crt").bytes, tls_file("server.key").bytes, tls_file("ca.crt").bytes,
                settings);
    node_start(node);
}

static text trusting_url(const char *host, const char *options)
{
    text url;
    format_text(&url, "rediss://%s:%d?cacert=%s&%s", host, server.port, tls_file("ca.crt").bytes, options);
    return url;
}

static text identity(const char *name)
{
    text options;
    format_text(&options, "cert=%s.crt&key=%s.key", tls_file(name).bytes, tls_file(name).bytes);
    return options;
}

CASE(tls_checks_the_servers_authority_and_name, 0)
{
    start_with_tls(&server, REDIS_SERVER, "tls-auth-clients no\n");
    EXPECT(ONELOCK_OK, probe(open_url(trusting_url("localhost", "").bytes, NULL), "key"));
    const char *bare = TEXT("rediss://localhost:%d?", server.port);
    expect_try_error(ONELOCK_DENIED, "cacert=", bare);
    expect_try_error(ONELOCK_DENIED, "not trusted",
                     TEXT("%sssl_ca_certs=%s", bare, tls_file("stranger.crt").bytes));
    expect_try_error(ONELOCK_DENIED, "mismatch", trusting_url("127.0.0.1", "").bytes);
    expect_try_error(ONELOCK_DENIED, "mismatch", trusting_url("localhost", "sni=other.test").bytes);
    expect_try_error(ONELOCK_DENIED, "not trusted", TEXT("%sssl_check_hostname=false", bare));
    assert_true(node_reply_has(&server, "cmdstat_hset:calls=1,", "INFO commandstats"));

    EXPECT(ONELOCK_OK, probe(open_url(trusting_url("127.0.0.1", "sni=localhost").bytes, NULL), "key"));
    EXPECT(ONELOCK_OK,
           probe(open_url(trusting_url("127.0.0.1", "ssl_check_hostname=false").bytes, NULL), "key"));
    EXPECT(ONELOCK_OK, probe(open_url(TEXT("%sssl_cert_reqs=none", bare), NULL), "key"));
    node_discard(&server);
}

CASE(tls_presents_a_client_certificate, 0)
{
    start_with_tls(&server, REDIS_SERVER, "");
    const char *protocols[] = {"TLSv1.2", "TLSv1.3"};
    for (size_t i = 0; i < COUNT_OF(protocols); i++) {
        node_text(&server, "CONFIG SET tls-protocols %s", protocols[i]);
        expect_try_error(ONELOCK_DENIED, "cert=", trusting_url("localhost", "").bytes);
        expect_try_error(ONELOCK_DENIED,
                         "cert=", trusting_url("localhost", identity("stranger").bytes).bytes);
        EXPECT(ONELOCK_OK,
               probe(open_url(trusting_url("localhost", identity("server").bytes).bytes, NULL), "key"));
    }
    use_every_feature(trusting_url("localhost", identity("server").bytes).bytes);
    node_discard(&server);
}

CASE(tls_never_falls_back_and_names_a_bad_file, 0)
{
    start_with_tls(&server, REDIS_SERVER, "tls-auth-clients no\n");
    expect_try_error(ONELOCK_UNAVAILABLE, "no answer in time",
                     TEXT("rediss://127.0.0.1:%d?insecure=true&timeout=300ms", the_port));
    expect_try_error(ONELOCK_UNAVAILABLE, "", TEXT("redis://127.0.0.1:%d", server.port));
    const char *options[][2] = {
        {"cert=/nonexistent", "/nonexistent"},
        {"cacertdir=/nonexistent", "/nonexistent"},
        {"ssl_ca_certs=other", "keep one"},
        {"ssl_cert_reqs=maybe", "required or none"},
        {TEXT("key=%s", tls_file("server.key").bytes), "add cert="},
        {TEXT("cert=%s&key=%s", tls_file("server.crt").bytes, tls_file("ca.key").bytes), "client key"},
    };
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        expect_try_error(ONELOCK_INVALID, options[i][1], trusting_url("localhost", options[i][0]).bytes);
    }
    node_discard(&server);
}

static char largest[ONELOCK_RESULT_MAX];

static bool give_largest(const onelock_lock *lock, onelock_result *result, void *data)
{
    (void)lock, (void)data;
    return onelock_result_append(result, largest, sizeof largest);
}

static bool store_and_replay(size_t index, void *store)
{
    bool passed = true;
    for (int call = 0; call < 2; call++) {
        onelock_result *result;
        size_t size;
        passed &= onelock_once(store, TEXT("order:%zu", index), NULL, give_largest, NULL, &result, NULL) ==
                      ONELOCK_OK &&
                  onelock_result_ran(result) == (call == 0) &&
                  memcmp(onelock_result_bytes(result, &size), largest, sizeof largest) == 0;
        onelock_result_free(result);
    }
    return passed;
}

CASE(tls_carries_large_results_for_many_threads_and_outlives_a_crash, 0)
{
    start_with_tls(&server, REDIS_SERVER, "tls-auth-clients no\n");
    for (size_t i = 0; i < sizeof largest; i++) {
        largest[i] = (char)(i % 251);
    }
    onelock_store *store = open_url(trusting_url("localhost", "").bytes, NULL);
    on_threads(8, store_and_replay, store);
    node_kill(&server);
    EXPECT(ONELOCK_UNAVAILABLE, probe(store, "key"));
    node_start(&server);
    release(hold_when_free(store, "key"));
    node_discard(&server);
}

CASE(tls_reaches_a_cluster_and_a_sentinels_primary, 0)
{
    const char *options =
        TEXT("cacert=%s&sni=localhost&%s", tls_file("ca.crt").bytes, identity("server").bytes);
    start_with_tls(&server, REDIS_CLUSTER_NODE, "tls-cluster yes\n");
    node_text(&server, "CLUSTER ADDSLOTSRANGE 0 16383");
    release(hold_when_free(open_url(TEXT("rediss+cluster://127.0.0.1:%d?%s", server.port, options), NULL),
                           "key"));

    static redis_node sentinel;
    start_with_tls(&server, REDIS_SERVER, "");
    start_with_tls(&sentinel, REDIS_SENTINEL,
                   TEXT("tls-replication yes\nsentinel monitor name 127.0.0.1 %d 1\n", server.port));
    onelock_lock *lock =
        hold(open_url(TEXT("rediss+sentinel://127.0.0.1:%d/name?%s", sentinel.port, options), NULL), "key");
    assert_int_equal(node_number(&server, "EXISTS key"), 1);
    release(lock);
    node_discard(&sentinel);
    node_discard(&server);
}

/* The URL's host is trusted, and it names the others by an address that their certificate lacks. */
CASE(tls_sends_no_password_to_a_sentinel_primary_or_cluster_node_that_is_not_trusted, 0)
{
    static redis_node sentinel;
    static redis_node other;
    const char *settings = "tls-auth-clients no\ntls-replication yes\n";
    start_with_tls(&server, REDIS_SERVER, settings);
    start_with_tls(&other, REDIS_SENTINEL, settings);
    start_with_tls(&sentinel, REDIS_SENTINEL,
                   TEXT("%suser asker on >secret +@all\nsentinel monitor name 127.0.0.1 %d 2\n"
                        "sentinel known-sentinel name 127.0.0.1 %d %040d\n",
                        settings, server.port, other.port, 1));
    expect_try_error(ONELOCK_DENIED, "mismatch",
                     TEXT("rediss+sentinel://:secret@localhost:%d/"
                          "name?sentinel_username=asker&sentinel_password=secret&cacert=%s",
                          sentinel.port, tls_file("ca.crt").bytes));
    assert_int_equal(node_calls(&server, "auth"), 0);
    assert_int_equal(node_number(&other, "ACL LOG"), 0);
    node_discard(&other);
    node_discard(&sentinel);

    start_with_tls(&server, REDIS_CLUSTER_NODE,
                   "tls-auth-clients no\ntls-cluster yes\nuser app on >secret ~* +@all\n");
    node_text(&server, "CLUSTER ADDSLOTSRANGE 0 16383");
    expect_try_error(
        ONELOCK_DENIED, "mismatch",
        TEXT("rediss+cluster://app:secret@localhost:%d?cacert=%s", server.port, tls_file("ca.crt").bytes));
    /* The one login is at the URL's host, to ask for the map. */
    assert_int_equal(node_calls(&server, "auth"), 1);
    node_discard(&server);
}

CASE(a_program_may_exit_at_any_moment_of_tls, 0)
{
    start_with_tls(&server, REDIS_SERVER, "tls-auth-clients no\n");
    check_exits_at_any_moment(trusting_url("localhost", "").bytes);
    node_discard(&server);
}
