/* Items on the server: their layout, other clients', eviction and restarts. */
#include "harness/checkup.h"
#include "harness/runner.h"
#include "servers/memcached_server.h"

#include <sys/socket.h>

CASE(a_hold_is_an_item_at_its_own_name_and_makes_an_add_fail, 0)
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

CASE(a_key_cannot_inject_a_command, 0)
{
    memcached_ask("set bystander 0 0 1\r\n1\r\n");
    EXPECT(ONELOCK_OK, probe(open_store(""), "a\r\nflush_all\r\n"));
    assert_string_equal(memcached_ask("md bystander\r\n"), "HD\r\n");
}

/* The server reads an expiry of more than 30 days as a Unix time. */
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

static void fill_server(onelock_store *store)
{
    EVENTUALLY((add_fillers(1000), probe(store, "key:000001") != ONELOCK_OK));
}

static const char *const small_server[] = {"-m", "2", "-I", "512k", "-o", "no_lru_maintainer", NULL};

CASE(an_evicted_lock_lets_another_in_and_its_holder_is_notified, 0)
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
    onelock_store *contender = open_store("");
    onelock_lock *lock = hold_when_free(open_store("ttl=1h"), "key:000000");
    fill_server(contender);
    assert_contains(error_of_try(contender, "key:000000", ONELOCK_EXHAUSTED).bytes, "-m");
    assert_int_equal(inspect(contender, "key:000000").token, onelock_token(lock));
    release(lock);
    the_backend->restart(false);
}

/* With these settings, all small items share one size. */
CASE(a_full_server_that_does_not_evict_costs_no_holder_its_lock_and_no_waiter_its_wait, 0)
{
    static outcome wait;
    memcached_restart_with((const char *[]){"-m", "2", "-I", "512k", "-M", "-f", "8", "-n", "400", NULL});
    onelock_store *contender = open_store("");
    onelock_store *store = open_store("ttl=4s");
    release(hold_when_free(contender, "key:000000"));
    release(hold_when_free(store, "key:000000"));
    onelock_lock *lock = hold(store, "key:000000");
    start_wait(contender, "key:000000", &wait);
    await_waiters(store, "key:000000", 1);
    fill_server(contender);
    /* A renewal that was under way during the fill frees an item's memory afterwards, so fill that too. */
    EVENTUALLY((add_fillers(10), strstr(memcached_ask("mg key:000000 t\r\n"), " X")));
    for (int renewals = 0; renewals < 2; renewals++) {
        int64_t end = now_ms() + onelock_remaining_ms(lock);
        EVENTUALLY(!onelock_held(lock) || now_ms() + onelock_remaining_ms(lock) > end + 100);
        assert_true(onelock_held(lock));
    }
    assert_contains(memcached_ask("mg key:000000 t\r\n"), " X");
    assert_in_range(inspect(contender, "key:000000").remaining_ms, 4001, 6000);
    assert_contains(memcached_ask("get key:000000\r\n"), "onelock:1 ");
    assert_int_equal(wait.calls, 0);
    release(lock);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    release(wait.lock);
    the_backend->restart(false);
}

typedef struct busy_handle {
    onelock_store *store;
    onelock_lock *lock;
    int64_t end_ms;
} busy_handle;

static bool lock_until_end(size_t index, void *data)
{
    const busy_handle *handle = data;
    bool passed = true;
    while (passed && now_ms() < handle->end_ms) {
        passed = probe(handle->store, TEXT("key%zu", index)) == ONELOCK_OK && onelock_held(handle->lock);
    }
    return passed;
}

/* 0 if the server is at its connection limit. */
static int try_connect(void)
{
    int fd = connect_to_port(the_port);
    char reply[8] = "";
    REQUIRE(fd > 0);
    send(fd, "mn\r\n", 4, MSG_NOSIGNAL);
    if (recv(fd, reply, sizeof reply, 0) > 0 && *reply == 'M') {
        return fd;
    }
    close(fd);
    return 0;
}

CASE(threads_share_the_connections_that_they_have_when_the_server_allows_no_more, 0)
{
    memcached_restart_with((const char *[]){"-c", "64", NULL});
    busy_handle handle = {.store = open_store(SHORT_TTL)};
    handle.lock = hold_when_free(handle.store, "held");
    int others[64];
    size_t count = 0;
    while ((others[count] = try_connect())) {
        REQUIRE(++count < COUNT_OF(others));
    }
    handle.end_ms = now_ms() + SHORT_TTL_MS;
    on_threads(8, lock_until_end, &handle);
    release(handle.lock);
    expect_try_error(ONELOCK_UNAVAILABLE, "raise memcached's -c", store_url("").bytes);
    while (count > 0) {
        close(others[--count]);
    }
    the_backend->restart(false);
}

static bool give_largest(const onelock_lock *lock, onelock_result *result, void *data)
{
    (void)lock, (void)data;
    static const char largest[ONELOCK_RESULT_MAX];
    return onelock_result_append(result, largest, sizeof largest);
}

CASE(a_result_past_the_servers_item_size_is_refused_with_the_cause, 0)
{
    memcached_restart_with(small_server);
    onelock_result *result = NULL;
    onelock_error error;
    assert_int_not_equal(onelock_once(open_store(""), "order", NULL, give_largest, NULL, &result, &error),
                         ONELOCK_OK);
    assert_contains(error.message, "-I must be 1m");
    onelock_result_free(result);
    the_backend->restart(false);
}

/* Each restart gives the same CAS value to the first lock. */
/* The timeout is shorter than the second for which a new server grants no lock. */
CASE(a_holder_learns_of_a_restart_before_the_new_server_grants_locks, 0)
{
    onelock_lock *renewed = hold_when_free(open_store("ttl=1h&timeout=900ms"), "renewed");
    onelock_lock *released = hold_when_free(open_store("ttl=1h&timeout=900ms"), "released");
    the_backend->restart(false);
    EXPECT(ONELOCK_LOST, onelock_renew(renewed, &error));
    EXPECT(ONELOCK_LOST, onelock_release(released, NULL));
    EXPECT(ONELOCK_LOST, onelock_release(renewed, NULL));
    release(hold_when_free(open_store(""), "renewed"));
}

CASE(a_hold_from_before_a_restart_does_not_release_the_next_and_tokens_rise, 0)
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
