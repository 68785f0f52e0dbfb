/* Servers that are not, or no longer, the primary. */
#include "harness/runner.h"
#include "servers/redis_server.h"
#include "stores/redis_account.h"

/* Promise 4 gives a holder 3 s here, and its lease is twice that. */
#define TIMING "ttl=6s&timeout=1s"
enum {
    NOTIFIED_WITHIN_MS = 5000
};

/* It keeps its data, because the primary that it is given never answers. */
static void make_replica(redis_node *node)
{
    static int silent_port;
    if (!silent_port) {
        listen_on_free_port(&silent_port);
    }
    node_text(node, "REPLICAOF 127.0.0.1 %d", silent_port);
}

static void make_writable_replica(redis_node *node)
{
    node_text(node, "CONFIG SET replica-read-only no");
    make_replica(node);
}

static void make_replica_without_stale_reads(redis_node *node)
{
    node_text(node, "CONFIG SET replica-serve-stale-data no");
    make_replica(node);
}

static void require_a_replica(redis_node *node)
{
    node_text(node, "CONFIG SET min-replicas-to-write 1");
    /* In Redis 6, scripts ignore that setting, so the checkup must warn, and the server is demoted in
     * another way. */
    bool is_redis_6 = node_reply_has(node, "redis_version:6.", "INFO server");
    assert_int_equal(warns_of(TEXT("redis://127.0.0.1:%d", node->port), "min-replicas-to-write"), is_redis_6);
    if (is_redis_6) {
        make_replica(node);
    } else {
        expect_try_error(ONELOCK_UNAVAILABLE, "min-replicas-to-write",
                         TEXT("redis://127.0.0.1:%d", node->port));
    }
}

static void restart_and_load_slowly(redis_node *node)
{
    /* A loading server answers clients at this interval, in bytes. In Redis 6 that is always 2 MiB. */
    const char *interval = "--loading-process-events-interval-bytes";
    bool is_adjustable = node_number(node, "CONFIG GET %s", interval + strlen("--")) > 0;
    node_text(node, "CONFIG SET rdbcompression no");
    node_number(node, "EVAL %s 0 %d", "for i = 1, 40 do redis.call('setrange', i, ARGV[1], 'x') end return 0",
                is_adjustable ? 1024 : 2 << 20);
    node_text(node, "SAVE");
    node_kill(node);
    node->pid = process_start((const char *[]){redis_program, TEXT("%s/redis.conf", node->directory.bytes),
                                               "--key-load-delay", "200000", is_adjustable ? interval : NULL,
                                               "1024", NULL},
                              -1);
    redisContext *client;
    EVENTUALLY(!(client = node_connect(node))->err || (redisFree(client), false));
    node->client = client;
}

typedef struct demotion {
    void (*demote)(redis_node *node);
    const char *account;
    const char *cause;
} demotion;

static const demotion demotions[] = {
    {make_replica, "", "primary"},
    {make_writable_replica, "", "primary"},
    {make_writable_replica, "limited:secret@", "primary"},
    {make_replica_without_stale_reads, "", "primary"},
    {require_a_replica, "", "replica"},
    {restart_and_load_slowly, "", "LOADING"},
};

static redis_node nodes[COUNT_OF(demotions)];

static void start_with_limited_account(redis_node *node)
{
    node_discard(node);
    format_text(&node->settings, "user limited on >secret ~* &* +@all -@dangerous -wait\n");
    node_start(node);
}

/* A symbolic link to a socket acts as a host name: changing it does not affect open connections. */
static text point_name_at(size_t index, const redis_node *node)
{
    text path;
    format_text(&path, "%s/name-%zu", scratch_directory(), index);
    const char *next = TEXT("%s.next", path.bytes);
    REQUIRE(symlink(node_socket(node).bytes, next) == 0 && rename(next, path.bytes) == 0);
    return path;
}

static onelock_store *open_by_name(size_t index)
{
    start_with_limited_account(&nodes[index]);
    return open_url(TEXT("redis+unix://%s%s?" TIMING "&prefix=%zu:", demotions[index].account,
                         point_name_at(index, &nodes[index]).bytes, index),
                    NULL);
}

CASE(a_holder_on_a_demoted_server_is_notified_in_time_and_its_handle_follows_the_name, 0)
{
    onelock_store *stores[COUNT_OF(demotions)];
    onelock_lock *locks[COUNT_OF(demotions)];
    int64_t taken_ms[COUNT_OF(demotions)];
    for (size_t i = 0; i < COUNT_OF(demotions); i++) {
        stores[i] = open_by_name(i);
    }
    for (size_t i = 0; i < COUNT_OF(demotions); i++) {
        locks[i] = hold_when_free(stores[i], "held");
        taken_ms[i] = now_ms();
        demotions[i].demote(&nodes[i]);
    }
    for (size_t i = 0; i < COUNT_OF(demotions); i++) {
        assert_contains(error_of_try(stores[i], "new", ONELOCK_UNAVAILABLE).bytes, demotions[i].cause);
    }
    for (size_t i = 0; i < COUNT_OF(demotions); i++) {
        EVENTUALLY(!onelock_held(locks[i]));
        assert_in_range(now_ms() - taken_ms[i], 0, NOTIFIED_WITHIN_MS);
    }
    redis_text("ACL SETUSER limited on >secret ~* &* +@all");
    for (size_t i = 0; i < COUNT_OF(demotions); i++) {
        EXPECT(ONELOCK_LOST, onelock_release(locks[i], &error));
        point_name_at(i, &redis_server);
        onelock_lock *lock = hold_when_free(stores[i], "new");
        assert_int_equal(redis_number("EXISTS %s", TEXT("%zu:new", i)), 1);
        release(lock);
        node_discard(&nodes[i]);
    }
}

static bool give_answer(const onelock_lock *lock, onelock_result *result, void *data)
{
    (void)lock, (void)data;
    return onelock_result_append(result, "done", 4);
}

static onelock_status call_once(onelock_store *store, onelock_error *error)
{
    onelock_result *result = NULL;
    onelock_status status = onelock_once(store, "order", ONELOCK_ONCE_OPTIONS(.wait_ms = ONELOCK_NO_WAIT),
                                         give_answer, NULL, &result, error);
    onelock_result_free(result);
    return status;
}

static onelock_status make_call(onelock_store *store, int call, onelock_error *error)
{
    onelock_report *report = NULL;
    onelock_status status = call == 0   ? probe(store, "free")
                            : call == 1 ? call_once(store, error)
                            : call == 2 ? onelock_inspect(store, "held", &report, error)
                            : call == 3 ? onelock_list(store, "none", 0, &report, error)
                            : call == 4 ? onelock_break(store, "held", 0, NULL, error)
                                        : onelock_forget(store, "order", NULL, error);
    onelock_report_free(report);
    return status;
}

enum {
    CALL_COUNT = 6
};

CASE(a_writable_replica_answers_no_call_and_new_handles_write_nothing_to_it, 0)
{
    redis_node *node = &nodes[0];
    start_with_limited_account(node);
    const char *urls[] = {TEXT("redis://127.0.0.1:%d?ttl=1h&timeout=1s", node->port),
                          TEXT("redis://limited:secret@127.0.0.1:%d?ttl=1h&timeout=1s", node->port)};
    onelock_store *connected[COUNT_OF(urls)][CALL_COUNT];
    for (size_t i = 0; i < COUNT_OF(urls); i++) {
        for (int call = 0; call < CALL_COUNT; call++) {
            connected[i][call] = open_url(urls[i], NULL);
            release(hold_when_free(connected[i][call], "free"));
        }
    }
    onelock_store *holder = open_url(urls[0], NULL);
    onelock_lock *lock = hold_when_free(holder, "held");
    EXPECT(ONELOCK_OK, call_once(holder, &error));
    make_writable_replica(node);

    size_t keys = node_leftovers(node);
    for (size_t i = 0; i < COUNT_OF(urls); i++) {
        for (int call = 0; call < CALL_COUNT; call++) {
            EXPECT(ONELOCK_UNAVAILABLE, make_call(open_url(urls[i], NULL), call, &error));
            assert_int_equal(node_leftovers(node), keys);
        }
    }
    for (size_t i = 0; i < COUNT_OF(urls); i++) {
        for (int call = 0; call < CALL_COUNT; call++) {
            EXPECT(ONELOCK_UNAVAILABLE, make_call(connected[i][call], call, &error));
        }
    }
    assert_int_not_equal(onelock_release(lock, NULL), ONELOCK_OK);
    assert_true(warns_of(urls[1], "name its primary"));
    node_discard(node);
}

CASE(a_writable_replica_grants_no_lock_to_a_waiter, 0)
{
    static outcome wait;
    const char *accounts[] = {"", "limited:secret@"};
    for (size_t i = 0; i < COUNT_OF(accounts); i++) {
        redis_node *node = &nodes[0];
        start_with_limited_account(node);
        const char *url = TEXT("redis://%s127.0.0.1:%d", accounts[i], node->port);
        onelock_store *waiter = open_url(url, NULL);
        onelock_lock *lock = hold(open_url(url, NULL), "key");
        start_wait(waiter, "key", &wait);
        EVENTUALLY(node_reply_has(node, " 1 x ", "HVALS key:onelock-places{key}"));
        make_writable_replica(node);
        onelock_release(lock, NULL);
        THROUGHOUT(200, wait.calls == 0);
        node_text(node, "REPLICAOF NO ONE");
        EXPECT(ONELOCK_OK, await_outcome(&wait));
        release(wait.lock);
        node_discard(node);
    }
}

CASE(a_waiter_listens_on_the_new_primary_behind_a_name, 0)
{
    static outcome wait;
    onelock_store *store = open_by_name(0);
    onelock_lock *old = hold(open_url(TEXT("redis://127.0.0.1:%d", nodes[0].port), NULL), "0:key");
    onelock_lock *lock = hold(open_store(""), "0:key");
    start_wait(store, "key", &wait);
    EVENTUALLY(node_number(&nodes[0], "PUBSUB CHANNELS onelock:*") == 1);
    point_name_at(0, &redis_server);
    make_replica(&nodes[0]);
    EVENTUALLY(redis_number("PUBSUB CHANNELS onelock:*") == 1);
    release(lock);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    release(wait.lock);
    onelock_release(old, NULL);
    node_discard(&nodes[0]);
}

CASE(the_role_check_has_no_round_trip_of_its_own, 0)
{
    release(hold(open_store(""), "loads the scripts"));
    relay *relay;
    release(hold(open_relayed("", &relay), "key"));
    assert_int_equal(relay_requests(relay), 2);
    redis_text("ACL SETUSER limited on >secret ~* &* +@all -@dangerous -wait");
    release(hold(open_url(TEXT("redis://limited:secret@127.0.0.1:%d", relay_port(relay)), NULL), "key"));
    assert_int_equal(relay_requests(relay), 2 + 3);
}

CASE(a_server_that_cannot_report_its_role_is_used_and_the_checkup_says_so, 0)
{
    redis_node *node = &nodes[0];
    node_discard(node);
    format_text(&node->settings, "rename-command WAIT \"\"\nrename-command HELLO \"\"\n");
    node_start(node);
    const char *url = TEXT("redis://127.0.0.1:%d", node->port);
    release(hold(open_url(url, NULL), "key"));
    assert_contains(findings_of(url).unchecked, "whether the server is the primary");
    node_discard(node);
}

CASE(a_hold_outlives_the_loss_of_the_right_to_wait, 0)
{
    redis_text("ACL SETUSER limited on >secret ~* &* +@all");
    onelock_lock *lock =
        hold(open_url(TEXT("redis://limited:secret@127.0.0.1:%d?" SHORT_TTL, the_port), NULL), "key");
    redis_text("ACL SETUSER limited -wait");
    int64_t end = now_ms() + onelock_remaining_ms(lock);
    EVENTUALLY(now_ms() + onelock_remaining_ms(lock) > end + 100 && onelock_held(lock));
    release(lock);
}

typedef struct racers {
    onelock_store *store;
    atomic_bool demoted;
    atomic_int rounds;
} racers;

/* Threads that send together share one check. */
static bool take_until_refused(size_t index, void *data)
{
    racers *racers = data;
    if (index == 0) {
        for (int64_t end = now_ms() + TEST_TIMEOUT_MS; racers->rounds < 500 && now_ms() < end;) {
            usleep(1000);
        }
        make_writable_replica(&nodes[0]);
        racers->demoted = true;
        return racers->rounds >= 500;
    }
    for (int failures = 0; failures < 3; racers->rounds++) {
        bool was_demoted = racers->demoted;
        onelock_lock *lock = NULL;
        onelock_status status = onelock_acquire(racers->store, TEXT("key%zu", index), NULL, &lock, NULL);
        onelock_release(lock, NULL);
        if (was_demoted && status != ONELOCK_UNAVAILABLE) {
            return false;
        }
        failures += was_demoted;
    }
    return true;
}

CASE(no_thread_of_a_busy_handle_is_granted_a_lock_after_a_demotion, 0)
{
    start_with_limited_account(&nodes[0]);
    racers racers = {.store = open_url(TEXT("redis://127.0.0.1:%d?timeout=1s", nodes[0].port), NULL)};
    on_threads(16, take_until_refused, &racers);
    node_discard(&nodes[0]);
}
