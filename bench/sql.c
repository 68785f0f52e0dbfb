/* Native locks against the two statements that people write by hand, which give no token. */
#include "bench.h"
#include "support/mysql_server.h"
#include "support/postgres_server.h"

enum {
    REPEATS = 300
};

#define TARGET 1.25

static void expect_one(MYSQL *connection, const char *statement)
{
    MYSQL_RES *result = mysql_query(connection, statement) == 0 ? mysql_store_result(connection) : NULL;
    REQUIRE(result && *mysql_fetch_row(result)[0] == '1');
    mysql_free_result(result);
}

static void get_and_release_lock(void *connection)
{
    expect_one(connection, "SELECT GET_LOCK('team:42', 0)");
    expect_one(connection, "SELECT RELEASE_LOCK('team:42')");
}

static void compare_with_get_lock(const backend *backend, const char *name)
{
    int port = backend->start();
    MYSQL *connection = mysql_connect_user(port);
    onelock_store *store = open_for_bench(backend->url(port).bytes);
    compare((contender){name, lock_and_unlock, store},
            (contender){"GET_LOCK and RELEASE_LOCK", get_and_release_lock, connection}, REPEATS, TARGET);
    onelock_close(store);
    mysql_close(connection);
    backend->stop();
}

void bench_mariadb(void)
{
    compare_with_get_lock(&mariadb_backend, "mariadb://");
}

void bench_mysql(void)
{
    if (access(MYSQLD, X_OK) == 0) {
        compare_with_get_lock(&mysql_backend, "mysql://");
    } else {
        puts("mysql:// is left out: `make test-peers` fetches its server");
    }
}

static void expect_true(PGconn *connection, const char *statement)
{
    PGresult *result = PQexec(connection, statement);
    REQUIRE(PQntuples(result) == 1 && *PQgetvalue(result, 0, 0) == 't');
    PQclear(result);
}

static void advisory_lock_and_unlock(void *connection)
{
    expect_true(connection, "SELECT pg_try_advisory_lock(42)");
    expect_true(connection, "SELECT pg_advisory_unlock(42)");
}

void bench_postgres(void)
{
    int port = postgres_backend.start();
    PGconn *connection = postgres_connect_user(port);
    onelock_store *store = open_for_bench(postgres_backend.url(port).bytes);
    compare((contender){"postgres://", lock_and_unlock, store},
            (contender){"advisory lock and unlock", advisory_lock_and_unlock, connection}, REPEATS, TARGET);
    onelock_close(store);
    PQfinish(connection);
    postgres_backend.stop();
}
