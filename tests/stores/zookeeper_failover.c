/* An ensemble of three, whose nodes are killed or frozen under load. */
#include "support/checkup.h"
#include "support/load.h"
#include "support/stage.h"
#include "support/zookeeper_server.h"

static size_t count_sessions(size_t node)
{
    size_t count = 0;
    for (const char *at = zookeeper_ask(node, "cons"); (at = strstr(at, "sid=0x")); at++) {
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

static void kill_for_a_while(size_t node)
{
    zookeeper_kill(node);
    load_await_progress();
    zookeeper_restart(node);
}

CASE(killing_a_connected_node_or_the_leader_costs_no_hold, 0)
{
    start_load();
    kill_for_a_while((zookeeper_leader() + 1) % ZOOKEEPER_NODES);
    kill_for_a_while(zookeeper_leader());
    kill_for_a_while(zookeeper_leader());
    load_stop();
}

CASE(a_leader_that_falls_silent_costs_no_hold, 0)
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
    refusal_of(store, "other", ONELOCK_UNAVAILABLE);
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

CASE(a_checkup_finds_no_fault_with_an_ensemble, 0)
{
    release(hold_when_free(open_store(""), "key"));
    assert_int_equal(findings_of(store_url("ttl=10s").bytes).warning_count, 0);
}
