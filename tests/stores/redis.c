/* What is particular to one Redis server. */
#include "harness/runner.h"
#include "servers/redis_server.h"
#include "stores/redis/layout.h"
#include "stores/redis_account.h"

#include <fcntl.h>

CASE(a_lock_is_a_hash_with_one_owner_and_an_expiry, 0)
{
    onelock_lock *lock = hold_with(open_store(""), "team:42", ONELOCK_OPTIONS(.label = "join"));
    assert_int_equal(the_backend->leftovers(), 1);
    assert_int_equal(redis_number("HLEN team:42"), 1);
    assert_string_equal(redis_text("HVALS team:42").bytes, "1");
    assert_in_range(redis_number("PTTL team:42"), 1, 30000);
    text field = redis_text("HKEYS team:42");
    assert_memory_equal(field.bytes, "onelock:1:x:", 12);
    assert_contains(field.bytes, TEXT(" %llu %d ", (unsigned long long)onelock_token(lock), getpid()));
    assert_string_equal(redis_text("SET team:42 other NX").bytes, "");
    release(lock);
}

CASE(a_release_is_published_on_redissons_channel, 0)
{
    redisContext *listener = redis_connect();
    freeReplyObject(redisCommand(listener, "PSUBSCRIBE redisson_lock__channel:*"));
    const char *channels[][2] = {{"plain", "redisson_lock__channel:{plain}"},
                                 {"a{b}", "redisson_lock__channel:a{b}"}};
    for (size_t i = 0; i < COUNT_OF(channels); i++) {
        release(hold(open_store(""), channels[i][0]));
        redisReply *message;
        REQUIRE(redisGetReply(listener, (void **)&message) == REDIS_OK && message->elements == 4);
        assert_string_equal(message->element[2]->str, channels[i][1]);
        assert_string_equal(message->element[3]->str, "0");
        freeReplyObject(message);
    }
    redisFree(listener);
}

/* Other versions of onelock share the channel and the message. */
CASE(a_grant_to_a_waiter_is_published_on_its_handles_channel, 0)
{
    static outcome wait;
    onelock_lock *lock = hold(open_store(""), "key");
    start_wait(open_store(""), "key", &wait);
    EVENTUALLY(node_reply_has(&redis_server, " 1 x ", "HVALS key:onelock-places{key}"));
    text waiter = redis_text("LINDEX key:onelock-queue{key} 0");
    const char *channel = TEXT("onelock:1:news:%.32s", waiter.bytes);
    assert_true(node_reply_has(&redis_server, channel, "PUBSUB CHANNELS"));
    redisContext *listener = redis_connect();
    freeReplyObject(redisCommand(listener, "SUBSCRIBE %s", channel));
    release(lock);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    redisReply *message;
    REQUIRE(redisGetReply(listener, (void **)&message) == REDIS_OK && message->elements == 3);
    assert_contains(message->element[2]->str, TEXT("offer %s ", waiter.bytes + 33));
    assert_contains(message->element[2]->str,
                    TEXT(" %llu key", (unsigned long long)onelock_token(wait.lock)));
    freeReplyObject(message);
    redisFree(listener);
    release(wait.lock);
}

CASE(other_clients_locks_are_waited_for, 0)
{
    static outcome wait;
    onelock_store *store = open_store("");
    redis_text("SET key theirs NX PX 60000");
    EXPECT(ONELOCK_BUSY, probe(store, "key"));
    assert_true(inspect(store, "key").foreign);
    start_wait(store, "key", &wait);
    EVENTUALLY(redis_number("PUBSUB CHANNELS redisson_lock__channel:{key}") == 1);
    redis_number("DEL key");
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    release(wait.lock);
    EVENTUALLY(redis_number("PUBSUB CHANNELS redisson_lock__channel:*") == 0);
}

CASE(application_data_is_never_changed, 0)
{
    onelock_store *store = open_store("");
    redis_text("SET text hello");
    redis_number("HSET hash name value");
    redis_number("PEXPIRE hash 60000");
    redis_number("RPUSH list item");
    const char *keys[] = {"text", "hash", "list"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        onelock_lock *lock;
        EXPECT(ONELOCK_BUSY, onelock_acquire(store, keys[i], ONELOCK_OPTIONS(.wait_ms = 5), &lock, &error));
        EXPECT(ONELOCK_DENIED, onelock_break(store, keys[i], 0, NULL, &error));
    }
    onelock_report *report;
    EXPECT(ONELOCK_OK, onelock_list(store, "", 0, &report, &error));
    assert_int_equal(onelock_report_count(report), 0);
    onelock_report_free(report);
    assert_int_equal(the_backend->leftovers(), 3);
    assert_int_equal(redis_number("PTTL text"), -1);
    assert_int_equal(redis_number("HLEN hash"), 1);

    EXPECT(ONELOCK_OK, onelock_list(store, "", ONELOCK_FORCE, &report, &error));
    assert_int_equal(onelock_report_count(report), 1);
    onelock_report_free(report);
    EXPECT(ONELOCK_OK, onelock_break(store, "text", ONELOCK_FORCE, NULL, &error));
    EXPECT(ONELOCK_OK, onelock_break(store, "hash", ONELOCK_FORCE, NULL, &error));
    EXPECT(ONELOCK_DENIED, onelock_break(store, "list", ONELOCK_FORCE, NULL, &error));
    assert_int_equal(redis_number("DEL list"), 1);
}

CASE(a_long_run_of_grants_to_waiters_leaves_other_clients_a_turn, 0)
{
    const char *path = TEXT("%s/counter", scratch_directory());
    int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
    REQUIRE(ftruncate(fd, 16) == 0);
    close(fd);
    for (int i = 0; i < 6; i++) {
        child_send(child_start(SHORT_TTL), TEXT("add %s 100000000", path));
    }
    /* Taken only while waiters are queued, which needs a gap between two grants. */
    const char *take_in_gap =
        "return redis.call('exists', KEYS[2]) == 1 and redis.call('set', KEYS[1], 'x', 'nx', 'px', 5) "
        "and 1 or 0";
    for (int turn = 0; turn < 3; turn++) {
        EVENTUALLY(redis_number("EVAL %s 2 counter counter:onelock-queue{counter}", take_in_gap) == 1);
        EVENTUALLY(strcmp(redis_text("TYPE counter").bytes, "hash") == 0);
    }
}

/* Returns whether the release left a gap before the grant to a waiter. */
static bool release_leaves_gap(onelock_store *waiting)
{
    static outcome wait;
    onelock_lock *lock = hold(open_store(""), "key");
    start_wait(waiting, "key", &wait);
    await_waiters(waiting, "key", 1);
    EVENTUALLY(node_reply_has(&redis_server, " 1 x ", "HVALS key:onelock-places{key}"));
    THROUGHOUT(15, onelock_held(lock));
    /* A second entry keeps the hash, which has the gap's end, after the first waiter has the lock. */
    redis_number("RPUSH key:onelock-queue{key} a:1");
    redis_number("HSET key:onelock-places{key} a:1 %s", "9999999999999 1 1 x 1 host ");
    release(lock);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    bool has_gap = redis_number("HEXISTS key:onelock-places{key} gap");
    release(wait.lock);
    redis_number("DEL key:onelock-queue{key} key:onelock-places{key}");
    return has_gap;
}

CASE(a_release_wakes_a_redisson_waiter_and_leaves_it_a_gap, 0)
{
    const char *channels[] = {"redisson_lock__channel:{key}", "redisson_lock__channel:{key}:thread"};
    redis_number("RPUSH redisson_lock_queue:{key} thread");
    onelock_store *waiting = open_store("");
    assert_false(release_leaves_gap(waiting));
    for (size_t i = 0; i < COUNT_OF(channels); i++) {
        redisContext *listener = redis_connect();
        freeReplyObject(redisCommand(listener, "SUBSCRIBE %s", channels[i]));
        assert_true(release_leaves_gap(waiting));
        redisReply *message;
        REQUIRE(redisGetReply(listener, (void **)&message) == REDIS_OK && message->elements == 3);
        assert_string_equal(message->element[2]->str, "0");
        freeReplyObject(message);
        redisFree(listener);
        EVENTUALLY(redis_number("PUBSUB CHANNELS redisson*") == 0);
    }
    redis_number("DEL redisson_lock_queue:{key}");
}

/* The release has a fast path for all but the first grant of a run. */
CASE(a_release_treats_the_first_waiter_alike_at_the_start_of_a_run_and_later, 0)
{
    static const struct {
        const char *entry;
        const char *channel;
        const char *holder; /* the start of its field */
        bool redisson_waits;
    } cases[] = {
        {"9999999999999 1 1 x", "onelock:1:news:a:1", "onelock:1:x:a:1 ", false},
        {"9999999999999 1 1 s", "onelock:1:news:a:1", "onelock:1:s:a:1 ", false},
        {"9999999999999 1 0 x", "none", "onelock:1:x:a:1 ", false},
        {"9999999999999 1 1 x", "none", "onelock:1:x:b:1 ", false},
        {"1000 1 1 x", "onelock:1:news:a:1", "onelock:1:x:b:1 ", false},
        {"9999999999999 1 1 x", "onelock:1:news:a:1 redisson_lock__channel:{key}", "onelock:1:x:a:1 ", true},
        {"9999999999999 1 1 x", "onelock:1:news:a:1 redisson_lock__channel:{key}:id", "onelock:1:x:a:1 ",
         true},
    };
    onelock_store *store = open_store("");
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        onelock_lock *lock = hold(store, "key");
        redisContext *listener = redis_connect();
        freeReplyObject(redisCommand(listener, TEXT("SUBSCRIBE %s", cases[i / 2].channel)));
        if (strstr(cases[i / 2].channel, ":id")) {
            redis_number("RPUSH redisson_lock_queue:{key} id");
        }
        redis_number("RPUSH key:onelock-queue{key} a:1 b:1");
        /* Times in the future keep a gap from being due. */
        redis_number(
            "HSET key:onelock-places{key} a:1 %s b:1 %s %s 7 began 9999999999999 awaited 9999999999999",
            TEXT("%s 1 host ", cases[i / 2].entry), "9999999999999 1 0 x 1 host ", i % 2 ? "run" : "unused");
        release(lock);
        assert_contains(redis_text("HKEYS key").bytes, cases[i / 2].holder);
        assert_true(redis_number("PTTL key") > 0);
        assert_int_equal(redis_number("HEXISTS key:onelock-places{key} a:1"), 0);
        assert_string_not_equal(redis_text("LINDEX key:onelock-queue{key} 0").bytes, "a:1");
        assert_int_equal(redis_number("HEXISTS key:onelock-places{key} passed"), cases[i / 2].redisson_waits);
        redisFree(listener);
        EVENTUALLY(redis_number("PUBSUB CHANNELS") == 0);
        redis_text("FLUSHALL");
    }
}

CASE(a_handle_that_listens_for_redissons_releases_causes_no_gap, 0)
{
    static outcome wait;
    onelock_store *store = open_store("");
    redis_text("SET key theirs");
    start_wait(store, "key", &wait);
    EVENTUALLY(redis_number("PUBSUB CHANNELS redisson_lock__channel:{key}") == 1);
    redis_number("DEL key");
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    release(wait.lock);
    assert_false(release_leaves_gap(store));
}

CASE(a_lock_and_its_release_are_two_round_trips, 0)
{
    relay *relay;
    onelock_store *store = open_relayed("", &relay);
    release(hold(store, "warm"));
    size_t before = relay_requests(relay);
    release(hold_when_free(store, "key"));
    assert_int_equal(relay_requests(relay) - before, 2);
}

static bool take_own_keys(size_t index, void *store)
{
    bool passed = true;
    for (int i = 0; i < 100; i++) {
        passed &= probe(store, TEXT("key:%zu", index)) == ONELOCK_OK;
    }
    return passed;
}

CASE(threads_share_one_connection, 0)
{
    onelock_store *store = open_store("");
    size_t before = count_descriptors();
    on_threads(32, take_own_keys, store);
    assert_int_equal(count_descriptors(), before + 1);
}

CASE(a_waiter_survives_the_loss_of_its_subscription, 0)
{
    static outcome wait;
    onelock_store *store = open_store("ttl=1h");
    onelock_lock *lock = hold(store, "key");
    start_wait(open_store("ttl=1h"), "key", &wait);
    EVENTUALLY(redis_number("CLIENT KILL TYPE pubsub") == 1);
    release(lock);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    release(wait.lock);
}

CASE(a_release_before_the_subscription_is_not_missed, 0)
{
    static outcome wait;
    relay *relay;
    onelock_lock *lock = hold(open_store("ttl=1h"), "key");
    onelock_store *store = open_relayed("ttl=1h", &relay);
    relay_hold_back(relay, "SUBSCRIBE");
    start_wait(store, "key", &wait);
    EVENTUALLY(relay_caught(relay) == 1);
    release(lock);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    release(wait.lock);
}

/* The holder listens, so the notification of each break races with its release, which is a little later in
 * each round. */
CASE(a_release_that_races_with_the_notification_of_a_break_reports_the_loss, 0)
{
    static outcome wait;
    onelock_store *store = open_store("");
    onelock_store *contender = open_contender(store);
    onelock_lock *first = hold(contender, "key");
    start_wait(store, "key", &wait);
    await_waiters(contender, "key", 1);
    release(first);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    release(wait.lock);
    for (int round = 0; round < 4000; round++) {
        onelock_lock *lock = hold(store, "key");
        EXPECT(ONELOCK_OK, onelock_break(contender, "key", 0, NULL, &error));
        for (int spin = 0; spin < round % 500; spin++) {
            (void)now_ms();
        }
        EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
    }
}

CASE(killed_connections_and_flushed_scripts_cost_no_lock, 0)
{
    onelock_lock *lock = hold(open_store(SHORT_TTL), "key");
    assert_true(redis_number("CLIENT KILL TYPE normal") > 0);
    redis_text("SCRIPT FLUSH");
    THROUGHOUT(SHORT_TTL_MS, onelock_held(lock));
    release(lock);
}

CASE(a_server_out_of_memory_evicts_or_refuses_and_holders_are_notified, 0)
{
    onelock_store *store = open_store(SHORT_TTL);
    onelock_lock *kept = hold(store, "kept");
    onelock_lock *evicted = hold(store, "evicted");
    redis_text("CONFIG SET maxmemory 1");
    EXPECT(ONELOCK_UNAVAILABLE, probe(store, "new"));
    THROUGHOUT(SHORT_TTL_MS, onelock_held(kept));
    release(kept);
    redis_text("CONFIG SET maxmemory-policy volatile-ttl");
    EVENTUALLY(redis_number("EXISTS evicted") == 0 && !onelock_held(evicted));
    EXPECT(ONELOCK_LOST, onelock_release(evicted, &error));
    the_backend->restart(false);
}

CASE(a_checkup_names_the_server_and_warns_of_eviction, 0)
{
    text url = store_url("");
    findings checkup;
    EXPECT(ONELOCK_OK, checkup_of_url(url.bytes, &checkup, &error));
    assert_sole_warning(checkup, "set appendonly yes");
    bool valkey = the_backend == &valkey_backend;
    const char *version = strchr(checkup.server.bytes, ' ');
    REQUIRE(version && version[1]);
    assert_contains(checkup.server.bytes, valkey ? "Valkey " : "Redis ");
    assert_true(node_reply_has(&redis_server,
                               TEXT("%s_version:%s\r", valkey ? "valkey" : "redis", version + 1), "INFO"));
    assert_true(warns_of(store_url("replicas=1").bytes, "add replicas"));

    redis_text("CONFIG SET maxmemory-policy allkeys-lru");
    assert_false(warns_of(url.bytes, "evicts"));
    redis_text("CONFIG SET maxmemory 1gb");
    assert_true(warns_of(url.bytes, "set maxmemory-policy noeviction"));
    redis_text("CONFIG SET maxmemory-policy noeviction");
    assert_false(warns_of(url.bytes, "evicts"));
    redis_text("CONFIG SET maxmemory 0");
}

CASE(keys_are_encoded_as_these_vectors_say, 0)
{
    const char *vectors[][4] = {
        {"team:42", "team:42", "team:42:onelock-queue{team:42}", "team:42:onelock-places{team:42}"},
        {"a{b}c", "a{b}c", "a{b}c:onelock-queue", "a{b}c:onelock-places"},
        {"a{}c", "a{}c", "{AG@B}a{}c:onelock-queue-slot", "{AG@B}a{}c:onelock-places-slot"},
        {"{a}:onelock-", "{a}:onelock-:onelock-key", "{a}:onelock-:onelock-key:onelock-queue",
         "{a}:onelock-:onelock-key:onelock-places"},
    };
    for (size_t i = 0; i < COUNT_OF(vectors); i++) {
        redis_keys keys;
        keys_of(vectors[i][0], &keys);
        assert_string_equal(keys.lock, vectors[i][1]);
        assert_string_equal(keys.queue, vectors[i][2]);
        assert_string_equal(keys.entries, vectors[i][3]);
    }
}

static long long slot_on(redis_node *node, const char *key)
{
    return node_number(node, "CLUSTER KEYSLOT %s", key);
}

CASE(any_names_keys_share_a_cluster_slot_and_lead_back_to_it, 0)
{
    redis_node node = {.kind = REDIS_CLUSTER_NODE};
    node_start(&node);
    const char *pieces[] = {"{", "}", "a", "\xff", ":onelock-", "key", "queue", ""};
    unsigned seed = 1;
    for (int i = 0; i < 1000; i++) {
        char name[128];
        char *end = stpcpy(name, pieces[rand_r(&seed) % 7]);
        for (int length = rand_r(&seed) % 6; length > 0; length--) {
            end = stpcpy(end, pieces[rand_r(&seed) % 8]);
        }
        redis_keys keys;
        keys_of(name, &keys);
        assert_int_equal(slot_on(&node, keys.lock), slot_of_name(name));
        assert_int_equal(name_length_in(keys.lock, strlen(keys.lock)), strlen(name));
        const char *others[] = {keys.queue, keys.entries, keys.ended, keys.result};
        for (size_t k = 0; k < COUNT_OF(others); k++) {
            assert_int_equal(slot_on(&node, others[k]), slot_of_name(name));
            assert_int_equal(name_length_in(others[k], strlen(others[k])), 0);
        }
    }
    node_discard(&node);
}
