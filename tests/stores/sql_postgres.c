/* Cases only for PostgreSQL. */
#include "servers/postgres_server.h"
#include "stores/sql_cases.h"

#include <sys/socket.h>

#define KEY_IN_SQL "('x' || left(encode(sha256('team:42'), 'hex'), 16))::bit(64)::bigint"

CASE(another_client_can_work_out_the_key_and_is_broken_only_by_force, NATIVE_SQL | POSTGRES_DIALECT)
{
    PGconn *other = postgres_connect_user(the_port);
    onelock_store *store = open_store("");
    onelock_lock *lock = hold(store, "team:42");
    assert_string_equal(postgres_text(other, "SELECT pg_try_advisory_lock(" KEY_IN_SQL ")").bytes, "f");
    release(lock);
    assert_string_equal(postgres_text(other, "SELECT pg_try_advisory_lock(" KEY_IN_SQL ")").bytes, "t");
    assert_true(inspect(store, "team:42").foreign);
    assert_int_equal(inspect(store, "team:42").connection, PQbackendPID(other));
    EXPECT(ONELOCK_DENIED, onelock_break(store, "team:42", 0, NULL, &error));
    EXPECT(ONELOCK_BUSY, probe(store, "team:42"));
    EXPECT(ONELOCK_OK, onelock_break(store, "team:42", ONELOCK_FORCE, NULL, &error));
    EXPECT(ONELOCK_OK, probe(store, "team:42"));
    PQfinish(other);
}

CASE(a_pooler_gets_no_native_lock_and_no_setting, POSTGRES_DIALECT)
{
    static outcome wait;
    const char *url =
        TEXT("postgres://" SQL_USER ":" SQL_PASSWORD "@127.0.0.1:%d/" SQL_DATABASE, pgbouncer_port());
    onelock_error failure = expect_acquire_failure(open_url(url, NULL), ONELOCK_UNSUPPORTED);
    assert_contains(failure.message, "method=table");
    assert_int_equal(sql_number("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"), 0);

    onelock_store *store = open_url(TEXT("%s?method=table", url), NULL);
    onelock_lock *lock = hold(store, "key");
    start_wait(open_url(TEXT("%s?method=table", url), NULL), "key", &wait);
    await_waiters(store, "key", 1);
    release(lock);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    release(wait.lock);
    /* The pooler takes its four connections in turn. */
    PGconn *next_client = postgres_connect_user(pgbouncer_port());
    for (int i = 0; i < 8; i++) {
        assert_string_equal(postgres_text(next_client,
                                          "SELECT count(*) FROM pg_settings WHERE source = 'session' "
                                          "AND name ~ 'timeout|isolation'")
                                .bytes,
                            "0");
        assert_string_equal(postgres_text(next_client, "SELECT count(*) FROM pg_listening_channels()").bytes,
                            "0");
    }
    PQfinish(next_client);
}

CASE(a_wrong_password_at_the_pooler_is_denied, POSTGRES_DIALECT | TABLE_SQL)
{
    expect_acquire_failure(
        open_url(TEXT("postgres://" SQL_USER ":" GUEST_PASSWORD "@127.0.0.1:%d/" SQL_DATABASE "?method=table",
                      pgbouncer_port()),
                 NULL),
        ONELOCK_DENIED);
}

CASE(of_several_hosts_the_one_that_answers_is_used, NATIVE_SQL | POSTGRES_DIALECT)
{
    int unused_port;
    int reserved = listen_on_free_port(&unused_port);
    /* It keeps the port, and refuses connections. */
    shutdown(reserved, SHUT_RD);
    const char *url = TEXT("postgres://" SQL_USER ":" SQL_PASSWORD "@127.0.0.1:%d,127.0.0.1:%d/" SQL_DATABASE,
                           unused_port, the_port);
    EXPECT(ONELOCK_OK, probe(open_url(url, NULL), "key"));
    close(reserved);
}

CASE(of_several_hosts_a_silent_one_is_skipped, NATIVE_SQL | POSTGRES_DIALECT)
{
    int silent_port;
    int silent = listen_on_free_port(&silent_port);
    const char *url =
        TEXT("postgres://" SQL_USER ":" SQL_PASSWORD "@127.0.0.1:%d,127.0.0.1:%d/" SQL_DATABASE "?timeout=2s",
             silent_port, the_port);
    release(hold_when_free(open_url(url, NULL), "key"));
    close(silent);
}

static bool contend(size_t index, void *stores)
{
    bool passed = true;
    for (int i = 0; i < 20 && passed; i++) {
        onelock_lock *lock;
        passed = onelock_acquire(((onelock_store **)stores)[index], "key",
                                 ONELOCK_OPTIONS(.wait_ms = TEST_TIMEOUT_MS), &lock, NULL) == ONELOCK_OK &&
                 onelock_release(lock, NULL) == ONELOCK_OK;
    }
    return passed;
}

CASE(the_accounts_defaults_change_nothing, POSTGRES_DIALECT)
{
    sql_text("ALTER USER " SQL_USER " SET default_transaction_isolation = 'serializable'");
    sql_text("ALTER USER " SQL_USER " SET bytea_output = 'escape'");
    /* So that a pooler connects anew. */
    the_backend->restart(true);
    onelock_store *stores[] = {open_store(""), open_store(""), open_store(""), open_store("")};
    release(hold_when_free(stores[0], "key"));
    on_threads(COUNT_OF(stores), contend, stores);
    sql_text("ALTER USER " SQL_USER " RESET ALL");
}
