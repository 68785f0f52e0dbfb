/* Items on the server: their layout, other clients', eviction and restarts. */
#include "support/checkup.h"
#include "support/memcached_server.h"
#include "support/stage.h"

CASE(a_hold_is_an_item_at_its_own_name_that_an_add_respects, 0)
{
    onelock_store *store = open_store("prefix=app:");
    onelock_lock *lock = hold_with(store, "team:42", ONELOCK_OPTIONS(.label = "nightly report"));
    assert_string_equal(memcached_ask("add app:team:42 0 30 1\r\n1\r\n"), "NOT_STORED\r\n");
    assert_contains(memcached_ask("get app:team:42\r\n"), "\r\nonelock:1 ");

    onelock_report *report;
    EXPECT(ONELOCK_OK, onelock_inspect(store, "team:42", &report, &error));
    const onelock_info *info = onelock_report_at(report, 0);
    assert_string_equal(info->label, "nightly report");
    assert_int_equal(info->pid, getpid());
    assert_int_equal(info->token, onelock_token(lock));
    assert_in_range(info->remaining_ms, 1, 32000);
    onelock_report_free(report);
    EXPECT(ONELOCK_UNSUPPORTED, onelock_list(store, "", 0, &report, &error));
    release(lock);
}

CASE(another_clients_item_is_a_hold_that_only_force_breaks, 0)
{
    onelock_store *store = open_store("");
    assert_string_equal(memcached_ask("add key 0 0 8\r\nprecious\r\n"), "STORED\r\n");
    onelock_lock *lock;
    EXPECT(ONELOCK_BUSY, onelock_acquire(store, "key", ONELOCK_OPTIONS(.wait_ms = 50), &lock, &error));
    onelock_info info = inspect(store, "key");
    assert_true(info.held && info.foreign);
    EXPECT(ONELOCK_DENIED, onelock_break(store, "key", 0, NULL, &error));
    assert_contains(memcached_ask("mg key v t\r\n"), "t-1\r\nprecious\r\n");
    EXPECT(ONELOCK_OK, onelock_break(store, "key", ONELOCK_FORCE, NULL, &error));
    EXPECT(ONELOCK_OK, probe(store, "key"));
}

CASE(an_item_that_replaced_the_lock_is_neither_renewed_nor_removed, 0)
{
    onelock_store *store = open_store(SHORT_TTL);
    for (int renews = 0; renews < 2; renews++) {
        onelock_lock *lock = hold(store, "key");
        memcached_ask("set key 0 0 8\r\nprecious\r\n");
        EVENTUALLY(!renews || !onelock_held(lock));
        EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
        assert_contains(memcached_ask("mg key v t\r\nmd key\r\n"), "t-1\r\nprecious\r\n");
    }
}

CASE(a_key_cannot_be_taken_for_a_command, 0)
{
    memcached_ask("set bystander 0 0 1\r\n1\r\n");
    EXPECT(ONELOCK_OK, probe(open_store(""), "a\r\nflush_all\r\n"));
    assert_string_equal(memcached_ask("md bystander\r\n"), "HD\r\n");
}

/* The server takes more than 30 days for a date. */
CASE(the_longest_lease_is_kept_in_full, 0)
{
    onelock_store *store = open_store("ttl=30d");
    onelock_lock *lock = hold(store, "key");
    assert_in_range(inspect(store, "key").remaining_ms / 1000, 30 * 86400 - 60, 30 * 86400 + 60);
    release(lock);
}

/* Eviction goes by size, so these are as large as the lock's item. */
static void add_fillers(size_t count)
{
    static int serial;
    long size = strtol(memcached_ask("mg key:000000 s u\r\n") + strlen("HD s"), NULL, 10);
    char *commands = malloc(count * 256);
    REQUIRE(commands && size < 200);
    char *end = commands;
    for (size_t i = 0; i < count; i++) {
        end += sprintf(end, "ms pad:%06d %ld q\r\n%0*d\r\n", serial++, size, (int)size, 0);
    }
    memcached_ask(commands);
    free(commands);
}

static const char *const small_server[] = {"-m", "2", "-I", "512k", "-o", "no_lru_maintainer", NULL};

CASE(an_evicted_lock_lets_another_in_and_its_holder_hears, 0)
{
    memcached_restart_with(small_server);
    onelock_store *store = open_store("ttl=1h");
    onelock_lock *lock = hold_when_free(store, "key:000000");
    EVENTUALLY((add_fillers(1000), strcmp(memcached_ask("mg key:000000 u\r\n"), "EN\r\n") == 0));
    onelock_lock *next = hold(open_store(""), "key:000000");
    assert_true(onelock_token(next) > onelock_token(lock));
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
    release(next);
    findings found = findings_of(store_url("").bytes);
    assert_contains(found.warnings, "has evicted");
    the_backend->restart(false);
}

CASE(a_full_server_that_does_not_evict_refuses_clearly_and_keeps_its_locks, 0)
{
    memcached_restart_with((const char *[]){"-m", "2", "-I", "512k", "-M", NULL});
    onelock_store *rival = open_store("");
    onelock_lock *lock = hold_when_free(open_store("ttl=1h"), "key:000000");
    EVENTUALLY((add_fillers(1000), probe(rival, "key:000001") != ONELOCK_OK));
    assert_contains(refusal_of(rival, "key:000000", ONELOCK_EXHAUSTED).bytes, "-m");
    assert_int_equal(inspect(rival, "key:000000").token, onelock_token(lock));
    release(lock);
    the_backend->restart(false);
}

/* Each restart gives the same CAS value to the first lock. */
CASE(a_hold_from_before_a_restart_spares_the_next_and_tokens_rise, 0)
{
    the_backend->restart(false);
    onelock_lock *lock = hold_when_free(open_store("ttl=1h"), "key");
    for (int i = 0; i < 3; i++) {
        the_backend->restart(false);
        onelock_lock *next = hold_when_free(open_store("ttl=1h"), "key");
        assert_true(onelock_token(next) > onelock_token(lock));
        assert_int_not_equal(onelock_release(lock, NULL), ONELOCK_OK);
        EXPECT(ONELOCK_BUSY, probe(open_store(""), "key"));
        lock = next;
    }
    release(lock);
}
