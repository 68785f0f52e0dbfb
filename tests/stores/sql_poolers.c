/* Native locks through PgBouncer. In session mode it is like any endpoint that announces a pid of its own. */
#include "harness/checkup.h"
#include "servers/postgres_server.h"
#include "stores/sql_cases.h"

#include <signal.h>

#define NATIVE_POSTGRES (NATIVE_SQL | POSTGRES_DIALECT)

static onelock_store *open_through(pgbouncer pooler, const char *options)
{
    return open_url(TEXT("%s%s", the_backend->url(pooler.port).bytes, options), NULL);
}

CASE(session_mode_has_native_locks, NATIVE_POSTGRES)
{
    static outcome wait;
    pgbouncer pooler = pgbouncer_start("pool_mode = session");
    onelock_store *store = open_through(pooler, "");
    onelock_store *contender = open_through(pooler, "");
    onelock_lock *lock = hold(store, "key");
    EXPECT(ONELOCK_BUSY, probe(contender, "key"));
    EXPECT(ONELOCK_BUSY, probe(open_store(""), "key"));
    start_wait(contender, "key", &wait);
    await_waiters(store, "key", 1);
    release(lock);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    EXPECT(ONELOCK_OK, onelock_break(store, "key", 0, NULL, &error));
    EXPECT(ONELOCK_LOST, onelock_release(wait.lock, &error));
    assert_string_equal(once_with(store, "pooled", "result").bytes, "result");
    assert_false(warns_of(the_backend->url(pooler.port).bytes, "pooler"));
    process_end(pooler.pid, SIGKILL);
}

CASE(session_mode_needs_no_second_server_connection, NATIVE_POSTGRES)
{
    pgbouncer pooler = pgbouncer_start("pool_mode = session\ndefault_pool_size = 1");
    onelock_lock *lock = hold_when_free(open_through(pooler, ""), "key");
    EXPECT(ONELOCK_BUSY, probe(open_store(""), "key"));
    release(lock);
    process_end(pooler.pid, SIGKILL);
}

static atomic_int refusals_left;

static bool query_or_be_refused(size_t index, void *data)
{
    const pgbouncer *pooler = data;
    bool passed = true;
    if (index > 0) {
        PGconn *connection = postgres_connect_user(pooler->port);
        for (int64_t end = now_ms() + TEST_TIMEOUT_MS; refusals_left > 0 && now_ms() < end; usleep(200)) {
            PQclear(PQexec(connection, "SELECT 1"));
        }
        PQfinish(connection);
    }
    for (; index == 0 && refusals_left > 0; refusals_left--) {
        onelock_store *store = NULL;
        passed &= onelock_open(the_backend->url(pooler->port).bytes, NULL, &store, NULL) == ONELOCK_OK &&
                  probe(store, "key") == ONELOCK_UNSUPPORTED;
        onelock_close(store);
    }
    return passed;
}

CASE(transaction_mode_is_refused_however_it_picks_connections, NATIVE_POSTGRES)
{
    const char *pools[] = {"default_pool_size = 1", "default_pool_size = 3",
                           "default_pool_size = 2\nserver_round_robin = 1"};
    for (size_t i = 0; i < COUNT_OF(pools); i++) {
        pgbouncer pooler = pgbouncer_start(TEXT("pool_mode = transaction\n%s", pools[i]));
        expect_try_error(ONELOCK_UNSUPPORTED, "session mode", the_backend->url(pooler.port).bytes);
        refusals_left = 2;
        on_threads(3, query_or_be_refused, &pooler);
        process_end(pooler.pid, SIGKILL);
    }
}

CASE(a_change_to_transaction_mode_is_a_loss_and_never_a_second_grant, NATIVE_POSTGRES)
{
    pgbouncer pooler = pgbouncer_start("pool_mode = session");
    onelock_store *store = open_through(pooler, "ttl=4s");
    onelock_store *contender = open_through(pooler, "ttl=1h");
    onelock_lock *lock = hold(store, "key");
    EXPECT(ONELOCK_BUSY, probe(contender, "key"));
    pgbouncer_reload(pooler, "pool_mode = transaction\nserver_round_robin = 1");
    onelock_status status;
    EVENTUALLY((status = probe(contender, "key")) != ONELOCK_BUSY);
    EXPECT(ONELOCK_UNSUPPORTED, status);
    EVENTUALLY(!onelock_held(lock));
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
    process_end(pooler.pid, SIGKILL);
}
