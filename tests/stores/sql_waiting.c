/* Cases that wait out leases and slow polls: late replies, scarce connections, and hosts that vanish. */
#include "stores/sql_cases.h"

CASE(a_late_renewal_keeps_the_only_connection, TABLE_SQL)
{
    add_limited_account("patient", 1);
    relay *relay = relay_start(the_sql_server.port);
    const char *url = TEXT("%s://patient:" GUEST_PASSWORD "%sttl=6s&timeout=500ms", the_sql_server.scheme,
                           strchr(the_backend->url(relay_port(relay)).bytes, '@'));
    onelock_store *store = open_url(url, NULL);
    onelock_lock *lock = hold_when_free(store, "steady");
    const char *connection =
        by_dialect("SELECT MIN(ID) FROM information_schema.PROCESSLIST WHERE USER = 'patient'",
                   "SELECT min(pid) FROM pg_stat_activity WHERE usename = 'patient'");
    long long id = sql_number("%s", connection);
    long long first_end = lease_end();
    relay_hold_back_all(relay);
    /* The first renewal, and its timeout. */
    THROUGHOUT(1500 + 700, onelock_held(lock));
    relay_deliver(relay);
    EVENTUALLY(lease_end() > first_end);
    release(lock);
    assert_int_equal(sql_number("%s", connection), id);
    close_store(store);
    relay_stop(relay);
}

CASE(waiters_leave_an_accounts_connections_free, 0)
{
    enum {
        LIMIT = 10
    };
    static outcome waits[LIMIT + 2];
    add_limited_account("crowd", LIMIT);
    onelock_lock *lock = hold(open_store(""), "key");
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        onelock_store *store = open_url(guest_url("crowd", "").bytes, NULL);
        EVENTUALLY(probe(store, "key") == ONELOCK_BUSY);
        start_wait(store, "key", &waits[i]);
    }
    EVENTUALLY(connections_of("crowd") <= LIMIT * 4 / 5);
    release(lock);
    bool served[COUNT_OF(waits)] = {false};
    for (size_t left = COUNT_OF(waits), i = 0; left > 0; left--) {
        EVENTUALLY((i = (i + 1) % COUNT_OF(waits), !served[i] && waits[i].calls > 0));
        EXPECT(ONELOCK_OK, waits[i].result.status);
        release(waits[i].lock);
        served[i] = true;
    }
}

CASE(the_waiters_of_a_vanished_host_cost_one_lease_together, NATIVE_SQL)
{
    enum {
        LEASE_MS = 2000
    };
    static outcome waits[6];
    relay *relay;
    onelock_store *contender = open_store("");
    onelock_lock *lock = hold_when_free(open_relayed("ttl=2s&timeout=1s", &relay), "key");
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        start_wait(open_url(TEXT("%sttl=2s&timeout=1s", the_backend->url(relay_port(relay)).bytes), NULL),
                   "key", &waits[i]);
        await_waiters(contender, "key", i + 1);
    }
    relay_set(relay, RELAY_STALL);
    int64_t vanished = now_ms();
    release(hold_when_free(contender, "key"));
    /* With a lease for each waiter it would take seven leases. */
    assert_in_range(now_ms() - vanished, 0, 3 * LEASE_MS);
    relay_set(relay, RELAY_CUT);
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
}

CASE(a_long_wait_keeps_its_order_and_gets_a_whole_lease, NATIVE_SQL)
{
    static outcome waits[2];
    onelock_store *store = open_store("");
    onelock_lock *lock = hold(store, "key");
    relay *relay;
    onelock_store *waiters[] = {open_relayed("ttl=4s", &relay), open_store("ttl=4s")};
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        start_wait(waiters[i], "key", &waits[i]);
        await_waiters(store, "key", i + 1);
    }
    THROUGHOUT(1100, waits[0].calls == 0);
    release(lock);
    EXPECT(ONELOCK_OK, await_outcome(&waits[0]));
    /* For longer than the quarter of a lease that an unconfirmed grant has. */
    relay_set(relay, RELAY_STALL);
    THROUGHOUT(1400, waits[1].calls == 0);
    relay_set(relay, RELAY_FORWARD);
    release(waits[0].lock);
    EXPECT(ONELOCK_OK, await_outcome(&waits[1]));
    release(waits[1].lock);
}
