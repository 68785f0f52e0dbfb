/* Connecting: URLs, passwords, rights, TLS and Unix sockets. */
#include "stores/sql_cases.h"

#define ACCOUNT SQL_USER ":" SQL_PASSWORD

static const char *const methods[] = {"method=native", "method=table"};

static void expect_invalid(const char *url, const char *cause)
{
    onelock_store *store;
    onelock_error error;
    assert_int_equal(onelock_open(url, NULL, &store, &error), ONELOCK_INVALID);
    assert_contains(error.message, cause);
    REQUIRE(!strstr(error.message, SQL_PASSWORD));
}

CASE(a_bad_url_is_refused_with_the_cause, EACH_SERVER)
{
    expect_invalid(url_as(ACCOUNT, "127.0.0.1", "method=rows").bytes, "native or table");
    expect_invalid(url_as(ACCOUNT, "127.0.0.1", "colour=red").bytes, "colour");
    expect_invalid(url_as(ACCOUNT, "127.0.0.1", by_dialect("ssl-mode=yes", "sslmode=yes")).bytes,
                   "mode must be");
    expect_invalid(url_as(ACCOUNT, "127.0.0.1", by_dialect("ssl-ca=/no/ca", "sslrootcert=/no/ca")).bytes,
                   "/no/ca");
    expect_invalid(by_dialect("mysql://127.0.0.1?method=table", "postgres://127.0.0.1/a?dbname=b"),
                   by_dialect("needs a database", "two ways"));
    expect_invalid(by_dialect("mysql://127.0.0.1,127.0.0.1/db", "postgres://127.0.0.1?ttl=25d"),
                   by_dialect("one host", "24d"));
}

CASE(the_other_scheme_and_a_host_name_work, EACH_SERVER)
{
    const char *url =
        TEXT("%s://" ACCOUNT "@localhost:%d/" SQL_DATABASE, by_dialect("mariadb", "postgresql"), the_port);
    onelock_lock *lock = hold(open_url(url, NULL), "key");
    EXPECT(ONELOCK_BUSY, probe(open_store(""), "key"));
    release(lock);
}

CASE(a_named_host_that_is_silent_is_unavailable, EACH_SERVER)
{
    relay *relay;
    open_relayed("", &relay);
    relay_set(relay, RELAY_STALL);
    const char *url = TEXT("%s://" ACCOUNT "@localhost:%d/" SQL_DATABASE "?timeout=100ms",
                           the_sql_server.scheme, relay_port(relay));
    size_t descriptors = count_descriptors();
    onelock_store *store = open_url(url, NULL);
    onelock_error failure = expect_acquire_failure(store, ONELOCK_UNAVAILABLE);
    assert_contains(failure.message, "in time");
    close_store(store);
    relay_set(relay, RELAY_CUT);
    EVENTUALLY(count_descriptors() == descriptors);
}

CASE(the_default_authentication_works_without_tls_from_a_cold_start, EACH_SERVER)
{
    add_guest("newcomer");
    const char *plain = by_dialect("ssl-mode=disabled", "sslmode=disable");
    EXPECT(ONELOCK_OK,
           probe(open_url(url_as("newcomer:" GUEST_PASSWORD, "127.0.0.1", plain).bytes, NULL), "key"));
}

CASE(a_wrong_password_or_database_is_refused_at_once, EACH_SERVER)
{
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        expect_acquire_failure(
            open_url(url_as(SQL_USER ":" GUEST_PASSWORD, "127.0.0.1", methods[i]).bytes, NULL),
            ONELOCK_DENIED);
        expect_acquire_failure(open_url(url_as(SQL_USER, "127.0.0.1", methods[i]).bytes, NULL),
                               ONELOCK_DENIED);
        const char *url =
            TEXT("%s://" ACCOUNT "@127.0.0.1:%d/nowhere?%s", the_sql_server.scheme, the_port, methods[i]);
        /* MySQL does not tell an account which databases exist. */
        onelock_error failure = expect_acquire_failure(
            open_url(url, NULL),
            the_backend->abilities & POSTGRES_DIALECT ? ONELOCK_INVALID : ONELOCK_DENIED);
        assert_contains(failure.message, by_dialect("'nowhere'", "\"nowhere\""));
    }
}

CASE(a_unix_socket_works, EACH_SERVER)
{
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        const char *url =
            TEXT("%s://" ACCOUNT "@:%d/" SQL_DATABASE "?%s=%s&%s", the_sql_server.scheme, the_port,
                 by_dialect("socket", "host"), the_sql_server.socket.bytes, methods[i]);
        onelock_lock *lock = hold(open_url(url, NULL), "key");
        EXPECT(ONELOCK_BUSY, probe(open_store(methods[i]), "key"));
        EVENTUALLY(sql_number("SELECT COUNT(*) FROM %s",
                              by_dialect("information_schema.PROCESSLIST WHERE USER = '" SQL_USER
                                         "' AND HOST = 'localhost'",
                                         "pg_stat_activity WHERE usename = '" SQL_USER
                                         "' AND client_port = -1")) > 0);
        release(lock);
    }
}

static onelock_store *open_verifying(const char *host, int port, bool checks_name, const char *authority,
                                     const char *method)
{
    const char *mode = checks_name
                           ? by_dialect("ssl-mode=VERIFY_IDENTITY&ssl-ca", "sslmode=verify-full&sslrootcert")
                           : by_dialect("ssl-mode=verify_ca&ssl-ca", "sslmode=verify-ca&sslrootcert");
    return open_url(TEXT("%s://" ACCOUNT "@%s:%d/" SQL_DATABASE "?%s=%s&%s", the_sql_server.scheme, host,
                         port, mode, tls_file(authority).bytes, method),
                    NULL);
}

CASE(tls_verifies_the_authority_and_the_host_name, EACH_SERVER)
{
    expect_acquire_failure(open_verifying("127.0.0.1", the_port, true, "ca.crt", ""), ONELOCK_DENIED);
    expect_acquire_failure(open_verifying("localhost", the_port, true, "stranger.crt", ""), ONELOCK_DENIED);
    expect_acquire_failure(open_verifying("localhost", the_port, false, "stranger.crt", ""), ONELOCK_DENIED);
    EXPECT(ONELOCK_OK, probe(open_verifying("127.0.0.1", the_port, false, "ca.crt", ""), "key"));
}

/* SIGPIPE has its default action here, so a SIGPIPE from a write to the broken connection would end the
 * test. */
CASE(tls_hides_the_keys_and_survives_stalls_and_cuts, EACH_SERVER)
{
    static outcome wait;
    relay *relay;
    open_relayed("", &relay);
    relay_hold_back(relay, encoded_key("invoice").bytes);
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        onelock_store *store =
            open_verifying("localhost", relay_port(relay), true, "ca.crt", TEXT("timeout=1s&%s", methods[i]));
        onelock_store *contender = open_store(methods[i]);
        onelock_lock *lock = hold(contender, "invoice");
        start_wait(store, "invoice", &wait);
        await_waiters(contender, "invoice", 1);
        release(lock);
        EXPECT(ONELOCK_OK, await_outcome(&wait));
        release(wait.lock);
        for (relay_mode mode = RELAY_CUT; mode <= RELAY_STALL; mode++) {
            relay_set(relay, mode);
            EXPECT(ONELOCK_UNAVAILABLE, probe(store, "invoice"));
            relay_set(relay, RELAY_FORWARD);
            release(hold_when_free(store, "invoice"));
        }
    }
    assert_int_equal(relay_caught(relay), 0);
}

CASE(a_tls_handshake_that_stalls_is_unavailable, EACH_SERVER)
{
    relay *relay;
    open_relayed("", &relay);
    relay_hold_back(relay, "\x16\x03\x01");
    const char *url =
        TEXT("%s://" ACCOUNT "@127.0.0.1:%d/" SQL_DATABASE "?timeout=300ms&%s", the_sql_server.scheme,
             relay_port(relay), by_dialect("ssl-mode=required", "sslmode=require"));
    assert_contains(expect_acquire_failure(open_url(url, NULL), ONELOCK_UNAVAILABLE).message, "in time");
    EVENTUALLY(relay_caught(relay) > 0);
}

CASE(a_program_may_exit_at_any_moment_of_tls, NATIVE_SQL)
{
    check_exits_at_any_moment(
        url_as(ACCOUNT, "127.0.0.1", by_dialect("ssl-mode=required", "sslmode=require")).bytes);
}
