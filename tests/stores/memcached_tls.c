/* memcacheds://. The certificate names only localhost, and is also valid as a client certificate. */
#include "harness/checkup.h"
#include "harness/runner.h"
#include "servers/memcached_server.h"
#include "servers/sql_server.h"

#include <signal.h>

static pid_t server;
static int tls_port;
static int plain_port; /* of the same server */

static void start_with_tls(const char *option, const char *value)
{
    int reserved = listen_on_free_port(&tls_port);
    close(listen_on_free_port(&plain_port));
    close(reserved);
    const char *files = TEXT("ssl_chain_cert=%s,ssl_key=%s,ssl_ca_cert=%s", tls_file("server.crt").bytes,
                             tls_file("server.key").bytes, tls_file("ca.crt").bytes);
    const char *addresses = TEXT("127.0.0.1:%d,notls:127.0.0.1:%d", tls_port, plain_port);
    server = memcached_start((const char *[]){"-Z", "-o", files, "-l", addresses, option, value, NULL},
                             plain_port);
}

/* `authority` is the name of the file to trust. */
static text tls_url(const char *host, const char *authority, const char *options)
{
    text url;
    format_text(&url, "memcacheds://%s:%d?cacert=%s&%s", host, tls_port, tls_file(authority).bytes, options);
    return url;
}

CASE(tls_checks_the_servers_authority_and_name_before_it_sends_the_password, 0)
{
    start_with_tls("-Y", memcached_accounts_file("app:secret\n").bytes);
    expect_try_error(ONELOCK_DENIED, "cacert=", TEXT("memcacheds://app:secret@localhost:%d", tls_port));
    expect_try_error(ONELOCK_DENIED, "not trusted",
                     tls_url("app:secret@localhost", "stranger.crt", "").bytes);
    expect_try_error(ONELOCK_DENIED, "mismatch", tls_url("app:secret@127.0.0.1", "ca.crt", "").bytes);
    expect_try_error(ONELOCK_DENIED, "mismatch",
                     tls_url("app:secret@localhost", "ca.crt", "sni=other.test").bytes);
    /* The only login is the one that reads the statistics. */
    assert_contains(memcached_ask_at(plain_port, "set login 0 0 10\r\napp secret\r\nstats\r\n"),
                    "STAT auth_cmds 1\r\n");

    expect_try_error(ONELOCK_DENIED, "refused the user", tls_url("app:wrong@localhost", "ca.crt", "").bytes);
    text url = tls_url("app:secret@127.0.0.1", "ca.crt", "sni=localhost");
    onelock_lock *lock = hold_when_free(open_url(url.bytes, NULL), "key");
    onelock_store *plain = open_url(TEXT("memcached://app:secret@127.0.0.1:%d", plain_port), NULL);
    EXPECT(ONELOCK_BUSY, probe(plain, "key"));
    release(lock);
    process_end(server, SIGKILL);
}

static char largest[ONELOCK_RESULT_MAX];

static bool give_largest(const onelock_lock *lock, onelock_result *result, void *data)
{
    (void)lock, (void)data;
    return onelock_result_append(result, largest, sizeof largest);
}

static bool store_and_read_result(size_t index, void *store)
{
    bool passed = true;
    for (int call = 0; call < 2 && passed; call++) {
        onelock_result *result = NULL;
        size_t size = 0;
        passed = onelock_once(store, TEXT("order:%zu", index), NULL, give_largest, NULL, &result, NULL) ==
                     ONELOCK_OK &&
                 onelock_result_ran(result) == (call == 0) &&
                 memcmp(onelock_result_bytes(result, &size), largest, sizeof largest) == 0;
        onelock_result_free(result);
    }
    return passed;
}

CASE(tls_with_a_client_certificate_serves_locks_large_results_and_a_checkup, 0)
{
    start_with_tls("-o", "ssl_verify_mode=2");
    const char *untrusted =
        TEXT("cert=%s&key=%s", tls_file("stranger.crt").bytes, tls_file("stranger.key").bytes);
    expect_try_error(ONELOCK_DENIED, "cert=", tls_url("localhost", "ca.crt", "").bytes);
    expect_try_error(ONELOCK_DENIED, "cert=", tls_url("localhost", "ca.crt", untrusted).bytes);

    text url = tls_url("localhost", "ca.crt",
                       TEXT("cert=%s&key=%s", tls_file("server.crt").bytes, tls_file("server.key").bytes));
    onelock_store *store = open_url(url.bytes, NULL);
    release(hold_when_free(store, "key"));
    for (size_t i = 0; i < sizeof largest; i++) {
        largest[i] = (char)(i % 251);
    }
    on_threads(8, store_and_read_result, store);
    assert_contains(findings_of(url.bytes).server.bytes, "memcached 1.");
    process_end(server, SIGKILL);
}

CASE(a_scheme_that_does_not_match_the_server_is_refused_with_the_right_one, 0)
{
    start_with_tls(NULL, NULL);
    expect_try_error(ONELOCK_UNAVAILABLE, "write memcacheds://", TEXT("memcached://127.0.0.1:%d", tls_port));
    expect_try_error(ONELOCK_UNAVAILABLE, "write memcached://",
                     TEXT("memcaches://127.0.0.1:%d?insecure=true&timeout=1s", the_port));
    expect_try_error(ONELOCK_INVALID, "use memcacheds://", store_url("cacert=ca.crt").bytes);
    expect_try_error(ONELOCK_INVALID, "Unix socket", TEXT("memcacheds://%s/socket", scratch_directory()));
    process_end(server, SIGKILL);
}

CASE(a_program_may_exit_at_any_moment_of_tls, 0)
{
    start_with_tls(NULL, NULL);
    check_exits_at_any_moment(tls_url("localhost", "ca.crt", "").bytes);
    process_end(server, SIGKILL);
}
