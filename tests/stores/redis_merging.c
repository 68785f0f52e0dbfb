/* One script call for many locks. */
#include "harness/runner.h"
#include "servers/redis_server.h"

enum {
    KEY_COUNT = 100
};

static const char *const *many_keys(void)
{
    static text names[KEY_COUNT];
    static const char *keys[KEY_COUNT];
    for (size_t i = 0; i < KEY_COUNT; i++) {
        format_text(&names[i], i % 2 ? "key:%zu" : "{key}:%zu", i);
        keys[i] = names[i].bytes;
    }
    return keys;
}

static onelock_lock *hold_many(onelock_store *store)
{
    onelock_lock *lock;
    EXPECT(ONELOCK_OK, onelock_acquire_all(store, many_keys(), KEY_COUNT, ONELOCK_OPTIONS(.label = "all"),
                                           &lock, &error));
    /* On Valkey, a hold that is under 1 ms old is not released in a merged call. */
    THROUGHOUT(5, onelock_held(lock));
    return lock;
}

/* The first request shows what kind of server it is. */
static onelock_store *warmed_up(onelock_store *store)
{
    release(hold(store, "warm"));
    return store;
}

static long long script_calls(void)
{
    return node_calls(&redis_server, "eval") + node_calls(&redis_server, "evalsha");
}

CASE(many_free_keys_share_one_script_call, 0)
{
    onelock_store *store = warmed_up(open_store(""));
    onelock_store *other = warmed_up(open_store(""));
    long long calls = script_calls();
    long long messages = node_calls(&redis_server, "publish");
    onelock_lock *lock = hold_many(store);
    /* The core takes the first key alone. */
    assert_in_range(script_calls() - calls, 1, 2);
    assert_int_equal(the_backend->leftovers(), KEY_COUNT);
    assert_in_range(redis_number("PTTL key:99"), 1, 30000);
    assert_contains(redis_text("HKEYS {key}:98").bytes, " all");
    EXPECT(ONELOCK_BUSY, probe(other, "key:7"));
    calls = script_calls();
    release(lock);
    assert_int_equal(script_calls() - calls, 1);
    assert_int_equal(node_calls(&redis_server, "publish") - messages, KEY_COUNT);
    assert_int_equal(the_backend->leftovers(), 0);
}

CASE(a_merged_take_leaves_a_busy_key_and_a_queued_key_alone, 0)
{
    redis_text("SET key:7 theirs");
    onelock_lock *lock;
    EXPECT(ONELOCK_BUSY,
           onelock_acquire_all(warmed_up(open_store("")), many_keys(), KEY_COUNT, NULL, &lock, &error));
    assert_string_equal(redis_text("GET key:7").bytes, "theirs");
    assert_int_equal(redis_number("DEL key:7"), 1);

    redis_number("RPUSH key:7:onelock-queue{key:7} a:1");
    redis_number("HSET key:7:onelock-places{key:7} a:1 %s", "9999999999999 1 0 x 1 host ");
    EXPECT(ONELOCK_BUSY,
           onelock_acquire_all(warmed_up(open_store("")), many_keys(), KEY_COUNT, NULL, &lock, &error));
    assert_contains(redis_text("HKEYS key:7").bytes, "onelock:1:x:a:1 ");
    assert_int_equal(redis_number("DEL key:7"), 1);
    EVENTUALLY(the_backend->leftovers() == 0);
}

CASE(a_merged_release_grants_to_a_waiter_and_reports_a_loss, 0)
{
    static outcome wait;
    onelock_store *store = warmed_up(open_store(""));
    onelock_lock *lock = hold_many(store);
    start_wait(open_store(""), "key:3", &wait);
    await_waiters(store, "key:3", 1);
    redis_text("SET key:5 theirs");
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
    assert_int_equal(redis_number("HLEN key:3"), 1);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    release(wait.lock);
    assert_int_equal(redis_number("DEL key:5"), 1);
    assert_int_equal(the_backend->leftovers(), 0);
}

CASE(a_refused_merged_script_is_replaced_by_single_calls, 0)
{
    redis_text("ACL SETUSER merging reset on >secret ~* +@all");
    onelock_store *store = warmed_up(open_url(TEXT("redis://merging:secret@127.0.0.1:%d", the_port), NULL));
    redis_text("ACL SETUSER merging -eval");
    release(hold_many(store));
    assert_int_equal(the_backend->leftovers(), 0);
}

/* A proxy might send the script to the server of its first key. */
CASE(nothing_is_merged_on_a_server_that_does_not_answer_wait, 0)
{
    redis_text("ACL SETUSER merging reset on >secret ~* +@all -wait");
    onelock_store *store = warmed_up(open_url(TEXT("redis://merging:secret@127.0.0.1:%d", the_port), NULL));
    long long calls = script_calls();
    release(hold_many(store));
    assert_int_equal(script_calls() - calls, 2 * KEY_COUNT);
}
