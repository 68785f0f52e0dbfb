/* What both methods do on every database. */
#include "stores/sql_cases.h"

#include <fcntl.h>

CASE(waits_delay_no_free_key_renewal_or_release, 0)
{
    enum {
        CONNECTIONS_MAX = 13
    };
    static outcome waits[4 * NATIVE_WAITS_MAX];
    onelock_lock *locks[COUNT_OF(waits)];
    long long others = connections_of(SQL_USER);
    onelock_store *contender = open_store("");
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        locks[i] = hold(contender, TEXT("busy:%zu", i));
    }
    onelock_store *store = open_store(SHORT_TTL);
    onelock_lock *steady = hold(store, "steady");
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        start_wait(store, TEXT("busy:%zu", i), &waits[i]);
        await_waiters(contender, TEXT("busy:%zu", i), waits_in_store(i + 1) ? 1 : 0);
    }
    /* None of the waits ends meanwhile, so a request that was queued behind a wait would fail. */
    for (int64_t end = now_ms() + 2LL * SHORT_TTL_MS; now_ms() < end && onelock_held(steady); usleep(5000)) {
        release(hold(store, "free"));
    }
    release(steady);
    /* The contender has one connection for its locks and one for inspecting. */
    assert_in_range(connections_of(SQL_USER), 1, others + CONNECTIONS_MAX + 2);
    for (size_t i = COUNT_OF(waits); i-- > 0;) {
        release(locks[i]);
        EXPECT(ONELOCK_OK, await_outcome(&waits[i]));
        release(waits[i].lock);
    }
}

static void set_time_zone(const char *zone)
{
    sql_text("%s '%s'",
             by_dialect("SET GLOBAL time_zone =", "ALTER DATABASE " SQL_DATABASE " SET timezone ="), zone);
}

CASE(time_zones_move_no_lease_or_token, 0)
{
    set_time_zone("+09:00");
    onelock_lock *lock = hold(open_store(""), "key");
    uint64_t token = onelock_token(lock);
    assert_in_range(token / 1000000, time(NULL) - TEST_TIMEOUT_MS / 1000, time(NULL) + 1);
    set_time_zone("-09:00");
    onelock_store *contender = open_store("");
    EXPECT(ONELOCK_BUSY, probe(contender, "key"));
    release(lock);
    lock = hold(contender, "key");
    assert_in_range(onelock_token(lock), token + 1, token + TEST_TIMEOUT_MS * 1000ULL);
    set_time_zone("+00:00");
    release(lock);
}

static size_t count_inheritable_descriptors(void)
{
    size_t count = 0;
    for (int fd = 0; fd < 1024; fd++) {
        count += fcntl(fd, F_GETFD) == 0;
    }
    return count;
}

CASE(a_started_program_inherits_no_connection, 0)
{
    size_t before = count_inheritable_descriptors();
    onelock_lock *lock = hold(open_store(""), "key");
    assert_int_equal(count_inheritable_descriptors(), before);
    release(lock);
}

CASE(a_close_leaves_no_connection, NATIVE_SQL)
{
    static outcome waits[2];
    /* The connections of a pooler that an earlier case has started. */
    long long others = connections_of(SQL_USER);
    onelock_store *stores[] = {open_store("ttl=1h"), open_store("ttl=1h&method=table")};
    onelock_store *contenders[] = {open_store("ttl=1h"), open_store("ttl=1h&method=table")};
    for (size_t i = 0; i < COUNT_OF(stores); i++) {
        onelock_lock *lock = hold(stores[i], "key");
        start_wait(contenders[i], "key", &waits[i]);
        await_waiters(stores[i], "key", 1);
        close_store(contenders[i]);
        close_store(stores[i]);
        EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
    }
    EVENTUALLY(connections_of(SQL_USER) <= others);
}
