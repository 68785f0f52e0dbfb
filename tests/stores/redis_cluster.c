/* What is particular to redis+cluster://. */
#include "harness/runner.h"
#include "servers/redis_group.h"
#include "stores/redis_account.h"

static redis_shard *shard_without(const char *key)
{
    return &the_group.shards[(shard_of(key) - the_group.shards + 1) % SHARDS_MAX];
}

static void move_slot(const char *key)
{
    redis_shard *to = shard_without(key);
    slot_begin_move(key, to);
    slot_move_keys(key, to);
    slot_end_move(key, to);
}

CASE(keys_with_any_braces_are_held_together_listed_and_granted_to_waiters, REDIS_CLUSTERED)
{
    static outcome wait;
    const char *keys[] = {"a",     "b",   "c",     "{",   "}",   "{}",    "}{",
                          "{}{a}", "{a}", "{{a}}", "a{b", "a}b", "a}{b}", "a:onelock-{"};
    for (size_t i = 0; i < the_group.node_count; i++) {
        node_text(&the_group.nodes[i], "CONFIG RESETSTAT");
    }
    /* The only seed is a replica. */
    onelock_store *store = open_url(TEXT("redis+cluster://127.0.0.1:%d", shard_of("a")->replica->port), NULL);
    onelock_store *contender = open_store("");
    onelock_lock *lock;
    EXPECT(ONELOCK_OK, onelock_acquire_all(store, keys, COUNT_OF(keys), NULL, &lock, &error));
    onelock_report *report;
    EXPECT(ONELOCK_OK, onelock_list(contender, "", 0, &report, &error));
    assert_int_equal(onelock_report_count(report), COUNT_OF(keys));
    onelock_report_free(report);
    release(lock);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        lock = hold(store, keys[i]);
        start_wait(contender, keys[i], &wait);
        await_waiters(store, keys[i], 1);
        release(lock);
        EXPECT(ONELOCK_OK, await_outcome(&wait));
        release(wait.lock);
    }
    for (size_t i = 0; i < SHARDS_MAX; i++) {
        assert_true(node_reply_has(the_group.shards[i].primary, "cmdstat_hset", "INFO commandstats"));
        assert_false(node_reply_has(the_group.shards[i].primary, "MOVED", "INFO errorstats"));
    }
}

CASE(a_hold_and_a_wait_move_with_their_slot, REDIS_CLUSTERED)
{
    static outcome wait;
    onelock_store *store = open_store("ttl=2s");
    onelock_store *contender = open_store("timeout=1s");
    onelock_lock *lock = hold(store, "moving");
    start_wait(open_store(""), "moving", &wait);
    await_waiters(store, "moving", 1);
    redis_shard *to = shard_without("moving");
    slot_begin_move("moving", to);
    EXPECT(ONELOCK_UNAVAILABLE, probe(contender, "moving"));
    slot_move_keys("moving", to);
    /* This takes longer than the lease, which is renewed on the new node meanwhile. */
    expect_try_error(ONELOCK_UNAVAILABLE, "still moving", store_url("timeout=3s&prefix={moving}").bytes);
    assert_true(onelock_held(lock) && wait.calls == 0);
    slot_end_move("moving", to);
    EXPECT(ONELOCK_BUSY, probe(contender, "moving"));
    release(lock);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    release(wait.lock);
}

CASE(a_waiter_that_listens_on_the_slots_old_node_holds_only_what_it_was_granted, REDIS_CLUSTERED)
{
    static outcome wait;
    onelock_store *store = open_store("");
    onelock_lock *lock = hold(store, "moving");
    start_wait(open_store(""), "moving", &wait);
    EVENTUALLY(node_reply_has(shard_of("moving")->primary, " 1 x ", "HVALS moving:onelock-places{moving}"));
    move_slot("moving");
    release(lock);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    assert_int_equal(inspect(store, "moving").token, onelock_token(wait.lock));
    release(wait.lock);
}

CASE(a_silent_primary_costs_no_hold_on_the_others, REDIS_CLUSTERED)
{
    onelock_store *store = open_store("ttl=3s");
    REQUIRE(shard_of("a") != shard_of("b"));
    onelock_lock *cut_off = hold(store, "a");
    onelock_lock *kept = hold(store, "b");
    pid_t silent = shard_of("a")->primary->pid;
    process_freeze(silent);
    int64_t end = now_ms() + 4000;
    EVENTUALLY(now_ms() > end || !onelock_held(kept));
    process_thaw(silent);
    EXPECT(ONELOCK_LOST, onelock_release(cut_off, &error));
    release(kept);
}

#define CHANNEL "redisson_lock__channel:{key}"

CASE(a_release_is_published_on_redissons_sharded_and_plain_channels, REDIS_CLUSTERED)
{
    const char *commands[] = {"SSUBSCRIBE " CHANNEL, "SUBSCRIBE " CHANNEL};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        redisContext *listener = node_connect((i ? shard_without : shard_of)("key")->primary);
        freeReplyObject(redisCommand(listener, commands[i]));
        release(hold(open_store(""), "key"));
        redisReply *message;
        REQUIRE(redisGetReply(listener, (void **)&message) == REDIS_OK && message->elements == 3);
        assert_string_equal(message->element[2]->str, "0");
        freeReplyObject(message);
        redisFree(listener);
    }
}

CASE(redissons_sharded_release_message_wakes_a_waiter, REDIS_CLUSTERED)
{
    enum {
        WAKES_WANTED = 500 /* more than polling sends in all of TEST_TIMEOUT_MS */
    };
    static outcome wait;
    redis_node *node = shard_of("key")->primary;
    node_text(node, "SET key theirs PX 60000");
    start_wait(open_store(""), "key", &wait);
    EVENTUALLY(node_number(node, "SPUBLISH " CHANNEL " 0") == 1);
    long long before = node_calls(node, "evalsha");
    EVENTUALLY(node_number(node, "SPUBLISH " CHANNEL " 0") &&
               node_calls(node, "evalsha") > before + WAKES_WANTED);
    node_number(node, "DEL key");
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    release(wait.lock);
    EVENTUALLY(node_number(node, "PUBSUB SHARDCHANNELS") == 0);
}

CASE(a_checkup_covers_every_primary_and_a_plain_url_is_refused_with_the_right_scheme, REDIS_CLUSTERED)
{
    findings checkup;
    EXPECT(ONELOCK_OK, checkup_of_url(store_url("").bytes, &checkup, &error));
    assert_contains(checkup.server.bytes, "a cluster of 3 primaries");
    redis_node *last = the_group.shards[SHARDS_MAX - 1].primary;
    node_text(last, "CONFIG SET maxmemory 1gb maxmemory-policy volatile-lru");
    assert_true(warns_of(store_url("").bytes, "volatile-lru"));
    node_text(last, "CONFIG SET maxmemory 0");
    const char *plain = TEXT("redis://127.0.0.1:%d", shard_without("key")->primary->port);
    expect_try_error(ONELOCK_UNSUPPORTED, "redis+cluster://", plain);
    assert_true(warns_of(plain, "redis+cluster://"));
}

static void set_node_timeout(redis_node *node, int ms)
{
    node_text(node, "CONFIG SET cluster-node-timeout %d", ms);
}

static void freeze_or_thaw_others(const redis_node *left_out, void (*change)(pid_t pid))
{
    for (redis_node *node = the_group.nodes; node < the_group.nodes + the_group.node_count; node++) {
        if (node != left_out) {
            change(node->pid);
        }
    }
}

CASE(a_primary_that_is_cut_off_from_its_cluster_answers_nothing_and_its_holder_is_notified, REDIS_CLUSTERED)
{
    redis_node *primary = shard_of("key")->primary;
    onelock_store *store =
        open_url(TEXT("redis+cluster://127.0.0.1:%d?ttl=6s&timeout=1s", primary->port), NULL);
    onelock_lock *lock = hold_when_free(store, "key");
    int64_t lease_ends = now_ms() + onelock_remaining_ms(lock);
    freeze_or_thaw_others(primary, process_freeze);
    set_node_timeout(primary, 300);
    EVENTUALLY(node_reply_has(primary, "cluster_state:fail", "CLUSTER INFO"));
    onelock_report *report;
    onelock_status listed = onelock_list(store, "none", 0, &report, NULL);
    EVENTUALLY(!onelock_held(lock));
    int64_t notified = now_ms();
    freeze_or_thaw_others(primary, process_thaw);
    /* A node rejoins after its timeout. */
    the_group.await_ready();
    set_node_timeout(primary, 60000);
    the_group.await_ready();
    assert_int_equal(listed, ONELOCK_UNAVAILABLE);
    assert_true(notified < lease_ends - 1000);
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
}

CASE(a_cluster_with_several_databases_keeps_them_apart_and_another_refuses, REDIS_CLUSTERED)
{
    static redis_node node;
    bool has_databases = the_backend == &valkey_replicated_backend;
    node = (redis_node){.kind = REDIS_CLUSTER_NODE};
    format_text(&node.settings, "%s", has_databases ? "cluster-databases 2\n" : "");
    node_start(&node);
    node_text(&node, "CLUSTER ADDSLOTSRANGE 0 16383");
    const char *url = TEXT("redis+cluster://127.0.0.1:%d", node.port);
    if (has_databases) {
        EVENTUALLY(node_reply_has(&node, "cluster_state:ok", "CLUSTER INFO"));
        onelock_lock *lock = hold(open_url(url, NULL), "app:key");
        use_every_feature(TEXT("%s?db=1", url));
        release(lock);
        expect_try_error(ONELOCK_INVALID, "out of range", TEXT("%s/2", url));
    } else {
        expect_try_error(ONELOCK_INVALID, "only database 0", TEXT("%s/1", url));
    }
    node_discard(&node);
}
