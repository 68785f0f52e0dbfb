/* A server or an account with few connections. */
#include "harness/checkup.h"
#include "stores/sql_cases.h"

static bool lock_own_key_often(size_t index, void *store)
{
    bool passed = true;
    for (int i = 0; i < 20 && passed; i++) {
        passed = probe(store, TEXT("own:%zu", index)) == ONELOCK_OK;
    }
    return passed;
}

CASE(a_full_server_costs_a_holder_nothing, 0)
{
    drop_tables();
    /* On the server itself, also where the backend has a pooler. */
    onelock_store *store = open_url(TEXT("%sttl=4s", the_backend->url(the_sql_server.port).bytes), NULL);
    onelock_lock *lock = hold_when_free(store, "steady");
    sql_use_up_connections();
    long long first_end = is_native() ? 0 : lease_end();
    onelock_error stored;
    try_once(store, "kept", &stored);
    for (int64_t end = now_ms() + TEST_TIMEOUT_MS;
         !is_native() && lease_end() == first_end && onelock_held(lock) && now_ms() < end;) {
        usleep(10000);
    }
    onelock_error released;
    onelock_release(lock, &released);
    sql_free_connections();
    assert_string_equal(stored.message, "");
    assert_string_equal(released.message, "");
    assert_string_equal(once_with(open_store(""), "kept", "again").bytes, "done");
    drop_tables();
}

CASE(one_connection_is_enough_for_locks_results_and_status, 0)
{
    drop_tables();
    add_limited_account("single", 1);
    onelock_store *store = open_url(guest_url("single", "").bytes, NULL);
    assert_string_equal(once_with(store, "kept", "first").bytes, "first");
    onelock_lock *lock = hold(store, "steady");
    on_threads(6, lock_own_key_often, store);
    assert_true(inspect(store, "steady").held);
    assert_string_equal(once_with(store, "kept", "second").bytes, "first");
    EXPECT(ONELOCK_OK, onelock_forget(store, "kept", NULL, &error));
    release(lock);
    drop_tables();
}

CASE(a_few_waiters_stay_queued_when_the_application_has_most_connections, NATIVE_SQL)
{
    static outcome wait;
    onelock_store *store = open_store("");
    onelock_lock *lock = hold(store, "key");
    await_waiters(store, "key", 0);
    void *spare[4];
    for (size_t i = 0; i < COUNT_OF(spare); i++) {
        REQUIRE((spare[i] = the_sql_server.try_connect()));
    }
    sql_use_up_connections();
    long long full = connections_of(SQL_USER);
    for (size_t i = 0; i < COUNT_OF(spare); i++) {
        the_sql_server.disconnect(spare[i]);
    }
    EVENTUALLY(connections_of(SQL_USER) <= full - (long long)COUNT_OF(spare));
    assert_true(warns_of(store_url("").bytes, "few connections are left"));
    start_wait(open_store(""), "key", &wait);
    await_waiters(store, "key", 1);
    sql_free_connections();
    release(lock);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    release(wait.lock);
}
