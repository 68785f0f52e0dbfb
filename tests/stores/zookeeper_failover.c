/* An ensemble of three, whose nodes are killed or frozen under load. */
#include "harness/checkup.h"
#include "harness/load.h"
#include "harness/runner.h"
#include "servers/zookeeper_server.h"

static size_t count_sessions(size_t node)
{
    size_t count = 0;
    for (const char *at = zookeeper_command(node, "cons"); (at = strstr(at, "sid=0x")); at++) {
        count++;
    }
    return count;
}

/* A handle knows all of the nodes, and starts at a random one. */
static onelock_store *open_connected_to(size_t node)
{
    for (int tries = 0; tries < 60; tries++) {
        EVENTUALLY(count_sessions(node) == 0);
        onelock_store *store = open_store("ttl=15s&timeout=1s");
        release(hold_when_free(store, "first"));
        if (count_sessions(node) == 1) {
            return store;
        }
        close_store(store);
    }
    STOP("no handle connected to node %zu", node);
}

static void start_load(void)
{
    for (size_t node = 0; node < ZOOKEEPER_NODES; node++) {
        load_add(open_connected_to(node));
    }
}

static void kill_and_restart(size_t node)
{
    zookeeper_kill(node);
    load_await_progress();
    zookeeper_restart(node);
}

CASE(holds_survive_the_death_of_a_connected_node_or_the_leader, 0)
{
    start_load();
    kill_and_restart((zookeeper_leader() + 1) % ZOOKEEPER_NODES);
    kill_and_restart(zookeeper_leader());
    kill_and_restart(zookeeper_leader());
    load_stop();
}

CASE(holds_survive_a_frozen_leader, 0)
{
    start_load();
    size_t leader = zookeeper_leader();
    process_freeze(zookeeper_pid(leader));
    load_await_progress();
    process_thaw(zookeeper_pid(leader));
    load_stop();
}

/* Until it notices, such a leader answers reads and keeps its sessions alive. */
CASE(a_leader_without_a_quorum_grants_and_renews_nothing, 0)
{
    size_t leader = zookeeper_leader();
    const char *url = TEXT("zookeeper://127.0.0.1:%d?" SHORT_TTL "&timeout=500ms", zookeeper_port(leader));
    onelock_store *store = open_url(url, NULL);
    onelock_lock *lock = hold_when_free(store, "key");
    for (size_t i = 1; i < ZOOKEEPER_NODES; i++) {
        process_freeze(zookeeper_pid((leader + i) % ZOOKEEPER_NODES));
    }
    int64_t cut_off = now_ms();
    error_of_try(store, "other", ONELOCK_UNAVAILABLE);
    EVENTUALLY(now_ms() > cut_off + SHORT_TTL_MS);
    assert_false(onelock_held(lock));
    for (size_t i = 1; i < ZOOKEEPER_NODES; i++) {
        process_thaw(zookeeper_pid((leader + i) % ZOOKEEPER_NODES));
    }
    onelock_lock *next = hold_when_free(store, "key");
    assert_true(onelock_token(next) > onelock_token(lock));
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
    onelock_release(next, NULL);
}

static bool return_result(const onelock_lock *lock, onelock_result *result, void *data)
{
    (void)lock, (void)data;
    return onelock_result_append(result, "done", 4);
}

static onelock_status run_once(onelock_store *store, onelock_error *error)
{
    return onelock_once(store, "done", ONELOCK_ONCE_OPTIONS(.wait_ms = 1), return_result, NULL, NULL, error);
}

/* The other nodes may have elected a new leader, and it cannot know. */
CASE(a_leader_without_a_quorum_answers_nothing, 0)
{
    size_t leader = zookeeper_leader();
    const char *url = TEXT("zookeeper://127.0.0.1:%d/answers?timeout=200ms", zookeeper_port(leader));
    onelock_store *stores[4];
    for (size_t i = 0; i < COUNT_OF(stores); i++) {
        stores[i] = open_url(url, NULL);
        EVENTUALLY(run_once(stores[i], NULL) == ONELOCK_OK);
    }
    for (size_t i = 1; i < ZOOKEEPER_NODES; i++) {
        process_freeze(zookeeper_pid((leader + i) % ZOOKEEPER_NODES));
    }
    /* No election is shorter than this. */
    usleep(200000);
    onelock_report *report = NULL;
    onelock_status answers[] = {onelock_inspect(stores[0], "key", &report, NULL),
                                onelock_list(stores[1], "", 0, &report, NULL),
                                onelock_break(stores[2], "key", 0, NULL, NULL), run_once(stores[3], NULL)};
    for (size_t i = 1; i < ZOOKEEPER_NODES; i++) {
        process_thaw(zookeeper_pid((leader + i) % ZOOKEEPER_NODES));
    }
    for (size_t i = 0; i < COUNT_OF(answers); i++) {
        assert_int_equal(answers[i], ONELOCK_UNAVAILABLE);
    }
}

CASE(an_observer_serves_locks, 0)
{
    const char *members = TEXT("%s\n%s\n%s\n%s:observer\npeerType=observer\n", zookeeper_server_line(0).bytes,
                               zookeeper_server_line(1).bytes, zookeeper_server_line(2).bytes,
                               zookeeper_server_line(ZOOKEEPER_SPARE).bytes);
    int port = zookeeper_start_spare((zookeeper_config){.settings = members});
    assert_contains(zookeeper_command(ZOOKEEPER_SPARE, "srvr"), "Mode: observer");
    onelock_store *observer = open_url(TEXT("zookeeper://127.0.0.1:%d" ZOOKEEPER_ROOT, port), NULL);
    onelock_store *voter = open_store("");
    onelock_lock *lock = hold_when_free(observer, "key");
    EXPECT(ONELOCK_BUSY, probe(voter, "key"));
    release(lock);
    lock = hold(voter, "key");
    assert_true(inspect(observer, "key").held);
    EXPECT(ONELOCK_BUSY, probe(observer, "key"));
    release(lock);
    const char *both =
        TEXT("zookeeper://127.0.0.1:%d,127.0.0.1:%d" ZOOKEEPER_ROOT "?ttl=10s", port, the_port);
    assert_int_equal(findings_of(both).warning_count, 0);
    close_store(observer);
    zookeeper_kill(ZOOKEEPER_SPARE);
}

CASE(a_checkup_finds_no_fault_with_an_ensemble, 0)
{
    release(hold_when_free(open_store(""), "key"));
    findings found = findings_of(store_url("ttl=10s").bytes);
    assert_int_equal(found.warning_count, 0);
    assert_null(strstr(found.unchecked, "mntr"));
    assert_contains(found.identity, strchr(zookeeper_server_line(1).bytes, '=') + 1);
}
