/* A primary and its replica. */
#include "harness/checkup.h"
#include "servers/mysql_server.h"
#include "servers/sql_replicas.h"
#include "stores/sql_cases.h"

static void replace_primary_under(const char *url, void (*replace)(void))
{
    static outcome wait;
    static int round;
    const char *key = TEXT("kept:%d", ++round);
    onelock_store *store = open_url(url, NULL);
    onelock_store *contender = open_url(url, NULL);
    once_with(store, key, "before");
    onelock_lock *lock = hold(store, "key");
    start_wait(contender, "key", &wait);
    await_waiters(store, "key", 1);
    sql_await_replica();
    replace();
    /* The first try finds the new primary, though the handle's connections lead to the old one. */
    release(hold(store, "free"));
    assert_string_equal(once_with(store, key, "after").bytes, "before");
    if (is_native()) {
        EVENTUALLY(!onelock_held(lock));
        EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
    } else {
        THROUGHOUT(1500, onelock_held(lock) && wait.calls == 0);
        release(lock);
    }
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    EXPECT(ONELOCK_BUSY, probe(open_store(""), "key"));
    release(wait.lock);
    sql_restore_replica();
    close_store(contender);
    close_store(store);
}

CASE(handles_follow_a_switchover_and_a_failover, SQL_REPLICATED)
{
    /* With MariaDB's strict GTID mode, a write on the old primary would stop the replication that follows. */
    EXPECT(ONELOCK_OK, probe(open_store(""), "key"));
    add_admin();
    text url = store_url("ttl=5s");
    format_text(&url, "%s://" ADMIN ":" GUEST_PASSWORD "%s", the_sql_server.scheme,
                TEXT("%s", strchr(url.bytes, '@')));
    replace_primary_under(url.bytes, sql_switch_over);
    replace_primary_under(url.bytes, sql_fail_over);
}

CASE(of_several_hosts_the_new_primary_is_found, SQL_REPLICATED | POSTGRES_DIALECT)
{
    replace_primary_under(TEXT("postgres://" ADMIN ":" GUEST_PASSWORD
                               "@127.0.0.1:%d,127.0.0.1:%d/" SQL_DATABASE "?ttl=5s&%s",
                               (add_admin(), the_sql_server.port), sql_replica()->port, method_option()),
                          sql_switch_over);
}

CASE(a_waiter_listens_on_the_new_primary, SQL_REPLICATED | POSTGRES_DIALECT | TABLE_SQL)
{
    static outcome wait;
    const char *listeners = "SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'LISTEN%'";
    onelock_lock *lock = hold(open_store(""), "key");
    start_wait(open_store(""), "key", &wait);
    EVENTUALLY(sql_number("%s", listeners) == 1);
    sql_switch_over();
    EVENTUALLY(sql_number("%s", listeners) == 1);
    release(lock);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    release(wait.lock);
    sql_restore_replica();
}

CASE(a_replica_grants_nothing, SQL_REPLICATED)
{
    text url = the_backend->url(sql_replica()->port);
    assert_contains(expect_acquire_failure(open_url(url.bytes, NULL), ONELOCK_UNAVAILABLE).message,
                    "read-only");
    assert_true(warns_of(url.bytes, "read-only"));
}

CASE(the_doctor_warns_of_a_replica_that_takes_writes, SQL_REPLICATED | MYSQL_DIALECT)
{
    mysql_text(sql_replica()->admin, "SET GLOBAL read_only = 0");
    bool warns = warns_of(the_backend->url(sql_replica()->port).bytes, "replicates from another");
    mysql_text(sql_replica()->admin, "SET GLOBAL read_only = 1");
    assert_true(warns);
    assert_false(warns_of(store_url("").bytes, "replicates from another"));
}

CASE(the_doctor_warns_until_the_replica_confirms_commits, SQL_REPLICATED | NATIVE_SQL)
{
    assert_true(warns_of(store_url("").bytes, "replicas do not confirm"));
    sql_replica_confirms = true;
    sql_switch_over();
    sql_restore_replica();
    assert_false(warns_of(store_url("").bytes, "replicas do not confirm"));
}
