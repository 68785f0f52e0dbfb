/* A server that is short of memory, connections or disk, and the limits that the manual states. */
#include "harness/runner.h"
#include "servers/redis_server.h"
#include "stores/redis_account.h"

#include <sys/stat.h>

static char largest[ONELOCK_RESULT_MAX];

static bool give_largest(const onelock_lock *lock, onelock_result *result, void *data)
{
    (void)lock, (void)data;
    return onelock_result_append(result, largest, sizeof largest);
}

CASE(a_full_server_renews_grants_to_waiters_and_releases_every_kind_of_hold, 0)
{
    const onelock_options *kinds[] = {ONELOCK_OPTIONS(.shared = false), ONELOCK_OPTIONS(.shared = true),
                                      ONELOCK_OPTIONS(.permits = 1), ONELOCK_OPTIONS(.permits = 2)};
    static outcome waits[4];
    onelock_lock *locks[COUNT_OF(kinds)];
    onelock_store *store = open_store(SHORT_TTL);
    onelock_store *contender = open_store(SHORT_TTL);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        locks[i] = hold_with(store, TEXT("key%zu", i), kinds[i]);
        start_wait(contender, TEXT("key%zu", i), &waits[i]);
        await_waiters(store, TEXT("key%zu", i), 1);
    }
    redis_text("CONFIG SET maxmemory 1");
    THROUGHOUT(SHORT_TTL_MS + 200, onelock_held(locks[0]) && onelock_held(locks[1]) &&
                                       onelock_held(locks[2]) && onelock_held(locks[3]));
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        onelock_lock *refused;
        onelock_error why;
        assert_int_equal(onelock_acquire(store, "new", kinds[i], &refused, &why), ONELOCK_UNAVAILABLE);
        assert_contains(why.message, "raise maxmemory");
        assert_int_equal(inspect(store, TEXT("key%zu", i)).waiters, 1);
        release(locks[i]);
        EXPECT(ONELOCK_OK, await_outcome(&waits[i]));
        release(waits[i].lock);
    }
    redis_text("CONFIG SET maxmemory 0");
}

/* Without channels, a waiter learns of its grant from its next take. */
CASE(a_waiter_that_polls_gets_its_turn_on_a_full_server, 0)
{
    static outcome wait;
    redis_text("ACL SETUSER poller on nopass ~* resetchannels +@all");
    onelock_store *store = open_store("");
    onelock_lock *lock = hold(store, "key");
    start_wait(open_url(TEXT("redis://poller:@127.0.0.1:%d", the_port), NULL), "key", &wait);
    await_waiters(store, "key", 1);
    redis_text("CONFIG SET maxmemory 1");
    release(lock);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    release(wait.lock);
    redis_text("CONFIG SET maxmemory 0");
}

static bool fill_server(const onelock_lock *lock, onelock_result *result, void *data)
{
    redis_text("CONFIG SET maxmemory 1");
    return give_largest(lock, result, data);
}

CASE(a_result_that_a_full_server_refuses_names_the_cause, 0)
{
    onelock_result *result = NULL;
    onelock_error error;
    onelock_status status = onelock_once(open_store(SHORT_TTL "&timeout=500ms"), "order", NULL, fill_server,
                                         NULL, &result, &error);
    redis_text("CONFIG SET maxmemory 0");
    assert_int_not_equal(status, ONELOCK_OK);
    assert_contains(error.message, "raise maxmemory");
    onelock_result_free(result);
    redis_text("FLUSHALL");
}

CASE(a_server_with_no_connection_left_costs_no_holder_its_lock_or_its_release, 0)
{
    static redis_node primary;
    static redis_node replica;
    node_start(&primary);
    format_text(&replica.settings, "replicaof 127.0.0.1 %d\n", primary.port);
    node_start(&replica);
    EVENTUALLY(node_reply_has(&primary, "state=online", "INFO replication"));
    const char *url = TEXT("redis://127.0.0.1:%d?" SHORT_TTL, primary.port);
    onelock_lock *confirmed = hold_when_free(open_url(TEXT("%s&replicas=1", url), NULL), "confirmed");
    onelock_lock *plain = hold(open_url(url, NULL), "plain");
    node_text(&primary, "CONFIG SET maxclients 1");
    int64_t end = now_ms() + onelock_remaining_ms(plain);
    EVENTUALLY(now_ms() + onelock_remaining_ms(plain) > end + 100);
    assert_contains(error_of_try(open_url(url, NULL), "new", ONELOCK_UNAVAILABLE).bytes, "maxclients");
    release(confirmed);
    release(plain);
    assert_int_equal(node_number(&primary, "EXISTS confirmed plain"), 0);
    node_discard(&replica);
    node_discard(&primary);
}

CASE(all_permits_can_be_held_and_no_more, 0)
{
    static onelock_lock *locks[ONELOCK_PERMITS_MAX];
    const onelock_options *permit = ONELOCK_OPTIONS(.permits = ONELOCK_PERMITS_MAX);
    onelock_store *store = open_store("ttl=10m&timeout=20s");
    redis_text("CONFIG RESETSTAT");
    for (size_t i = 0; i < COUNT_OF(locks); i++) {
        locks[i] = hold_with(store, "key", permit);
    }
    onelock_lock *refused;
    EXPECT(ONELOCK_BUSY, onelock_acquire(open_store("timeout=20s"), "key", permit, &refused, &error));
    assert_int_equal(inspect(store, "key").holders, COUNT_OF(locks));
    for (size_t i = 0; i < COUNT_OF(locks); i++) {
        release(locks[i]);
    }
    /* Reading all holders for each would keep the server busy for minutes. */
    assert_in_range(node_calls(&redis_server, "hgetall"), 1, 100);
}

CASE(the_permits_of_dead_holders_are_freed_among_very_many, 0)
{
    enum {
        PERMITS = 200
    };
    onelock_lock *locks[PERMITS];
    const onelock_options *permit = ONELOCK_OPTIONS(.permits = PERMITS);
    onelock_store *store = open_store("");
    for (size_t i = 0; i < PERMITS; i++) {
        locks[i] = hold_with(store, "key", permit);
    }
    redis_number("HSET key %s 1", redis_text("HKEYS key").bytes);
    onelock_lock *next = hold_with(open_store(""), "key", permit);
    size_t lost = 0;
    for (size_t i = 0; i < PERMITS; i++) {
        lost += onelock_release(locks[i], NULL) == ONELOCK_LOST;
    }
    assert_int_equal(lost, 1);
    release(next);
}

CASE(a_full_semaphore_with_waiters_is_not_read_for_each_request, 0)
{
    enum {
        PERMITS = 100
    };
    static outcome wait;
    onelock_lock *locks[PERMITS];
    const onelock_options *permit = ONELOCK_OPTIONS(.permits = PERMITS, .wait_ms = ONELOCK_FOREVER);
    onelock_store *store = open_store("");
    onelock_store *waiting = open_store("");
    for (size_t i = 0; i < PERMITS; i++) {
        locks[i] = hold_with(store, "key", permit);
    }
    long long reads = node_calls(&redis_server, "hgetall");
    int64_t began = now_ms();
    for (size_t i = 0; i < PERMITS; i++) {
        start_acquire(waiting, "key", permit, &wait);
        EVENTUALLY(node_reply_has(&redis_server, " 1 p100 ", "HVALS key:onelock-places{key}"));
        release(locks[i]);
        EXPECT(ONELOCK_OK, await_outcome(&wait));
        locks[i] = wait.lock;
    }
    long long timed_reads = (now_ms() - began) / 250;
    assert_in_range(node_calls(&redis_server, "hgetall") - reads, 1, PERMITS / 2 + timed_reads);
    assert_int_equal(redis_number("HLEN key"), PERMITS);

    /* A holder that expires earlier than the last count has shown is found too. */
    redis_number("HSET key %s 1", redis_text("HKEYS key").bytes);
    release(hold_with(store, "key", permit));
    size_t lost = 0;
    for (size_t i = 0; i < PERMITS; i++) {
        lost += onelock_release(locks[i], NULL) == ONELOCK_LOST;
    }
    assert_int_equal(lost, 1);
}

enum {
    SAMPLED_PERMITS = 24
};

static atomic_int permits_in_use;

static bool use_permits(size_t index, void *stores)
{
    const onelock_options *permit = ONELOCK_OPTIONS(.permits = SAMPLED_PERMITS, .wait_ms = 20000);
    bool passed = true;
    for (int i = 0; passed && i < 20; i++) {
        onelock_lock *lock;
        if (onelock_acquire(((onelock_store **)stores)[index % 4], "key", permit, &lock, NULL) !=
            ONELOCK_OK) {
            return false;
        }
        passed = ++permits_in_use <= SAMPLED_PERMITS;
        usleep(20000);
        permits_in_use--;
        passed &= onelock_release(lock, NULL) == ONELOCK_OK;
    }
    return passed;
}

CASE(more_permits_than_a_sample_has_are_never_exceeded, 0)
{
    onelock_store *stores[] = {open_store(""), open_store(""), open_store(""), open_store("")};
    on_threads(2 * (size_t)SAMPLED_PERMITS, use_permits, stores);
    assert_int_equal(the_backend->leftovers(), 0);
}

CASE(the_most_keys_and_the_largest_result_fit_the_smallest_buffers, 0)
{
    static char names[ONELOCK_KEYS_MAX][ONELOCK_KEY_MAX + 1];
    const char *keys[ONELOCK_KEYS_MAX];
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        sprintf(names[i], "%0*zu", ONELOCK_KEY_MAX, i);
        keys[i] = names[i];
    }
    redis_text("CONFIG SET proto-max-bulk-len 1mb");
    redis_text("CONFIG SET client-query-buffer-limit 1mb");
    assert_false(node_reply_has(&redis_server, "OK", "CONFIG SET proto-max-bulk-len 1023kb"));
    onelock_store *store = open_store("timeout=20s");
    onelock_lock *lock;
    EXPECT(ONELOCK_OK, onelock_acquire_all(store, keys, COUNT_OF(keys), NULL, &lock, &error));
    release(lock);
    for (int call = 0; call < 2; call++) {
        onelock_result *result;
        EXPECT(ONELOCK_OK, onelock_once(store, "order", NULL, give_largest, NULL, &result, &error));
        assert_int_equal(onelock_result_ran(result), call == 0);
        onelock_result_free(result);
    }
    the_backend->restart(false);
}

CASE(a_server_that_cannot_save_is_reported_at_once, 0)
{
    const char *obstacle = TEXT("%s/dump.rdb", redis_server.directory.bytes);
    REQUIRE(mkdir(obstacle, 0700) == 0);
    redis_text("CONFIG SET save %s", "3600 1");
    redis_text("BGSAVE");
    EVENTUALLY(node_reply_has(&redis_server, "rdb_last_bgsave_status:err", "INFO persistence"));
    rmdir(obstacle);
    expect_try_error(ONELOCK_EXHAUSTED, "cannot write to its disk", store_url("").bytes);
    the_backend->restart(false);
}
