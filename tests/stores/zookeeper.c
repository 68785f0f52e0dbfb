/* The nodes on the server: their layout, other clients' nodes, and how many stay. */
#include "stores/zookeeper/entries.h"
#include "stores/zookeeper/layout.h"
#include "zookeeper_peer.h"

#include <regex.h>

#define FOREIGN_ENTRY "/_c_ffffffff-ffff-4fff-bfff-ffffffffffff-lock-"

static bool matches(const char *text, const char *pattern)
{
    regex_t compiled;
    REQUIRE(regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) == 0);
    bool matched = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return matched;
}

CASE(a_hold_is_an_ephemeral_child_named_as_curator_names_it, 0)
{
    peer_connect();
    onelock_lock *lock = hold_with(open_store("prefix=app:"), "team/42", ONELOCK_OPTIONS(.label = "a b"));
    const char *parent = ZOOKEEPER_ROOT "/app:team%2F42";
    text child = peer_only_child(parent);
    assert_true(matches(child.bytes, "^_c_[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}-lock-[0-9]{10}$"));
    struct Stat node;
    text data = peer_read(TEXT("%s/%s", parent, child.bytes), &node);
    assert_true(matches(data.bytes, TEXT("^onelock:1 %d [^ ]+ a b$", getpid())));
    assert_int_not_equal(node.ephemeralOwner, 0);
    struct Stat root;
    peer_read(ZOOKEEPER_ROOT, &root);
    assert_int_equal(onelock_token(lock), root.ctime * (1 << 21) + node.czxid);
    release(lock);
    peer_close();
}

CASE(another_clients_entries_share_the_queue, 0)
{
    static outcome waits[2];
    peer_connect();
    onelock_store *store = open_store("");
    onelock_lock *lock = hold(store, "key");
    start_wait(open_store(""), "key", &waits[0]);
    await_waiters(store, "key", 1);
    /* This entry is last by name, but not by sequence number. */
    text theirs = peer_create(ZOOKEEPER_ROOT "/key" FOREIGN_ENTRY, "10.0.0.1", ZOO_EPHEMERAL_SEQUENTIAL);
    start_wait(open_store(""), "key", &waits[1]);
    await_waiters(store, "key", 3);
    release(lock);
    EXPECT(ONELOCK_OK, await_outcome(&waits[0]));
    release(waits[0].lock);
    THROUGHOUT(200, waits[1].calls == 0);
    onelock_info info = inspect(store, "key");
    assert_true(info.held && info.foreign);
    assert_int_equal(info.waiters, 1);
    peer_delete(theirs.bytes);
    EXPECT(ONELOCK_OK, await_outcome(&waits[1]));
    release(waits[1].lock);
    peer_close();
}

CASE(another_clients_lock_is_listed_and_broken_only_by_force, 0)
{
    peer_connect();
    onelock_store *store = open_store("");
    EXPECT(ONELOCK_OK, probe(store, "key"));
    text theirs = peer_create(ZOOKEEPER_ROOT "/key" FOREIGN_ENTRY, "10.0.0.1", ZOO_EPHEMERAL_SEQUENTIAL);
    assert_int_equal(count_listed(store, "", 0), 0);
    assert_int_equal(count_listed(store, "", ONELOCK_FORCE), 1);
    EXPECT(ONELOCK_DENIED, onelock_break(store, "key", 0, NULL, &error));
    assert_true(peer_exists(theirs.bytes));
    EXPECT(ONELOCK_OK, onelock_break(store, "key", ONELOCK_FORCE, NULL, &error));
    assert_false(peer_exists(theirs.bytes));
    peer_close();
}

CASE(application_data_is_never_changed, 0)
{
    peer_connect();
    onelock_store *store = open_store("");
    EXPECT(ONELOCK_OK, probe(store, "key"));
    peer_create(ZOOKEEPER_ROOT "/leaf", "precious", ZOO_PERSISTENT);
    peer_create(ZOOKEEPER_ROOT "/tree", "", ZOO_PERSISTENT);
    peer_create(ZOOKEEPER_ROOT "/tree/config", "precious", ZOO_PERSISTENT);
    peer_create(ZOOKEEPER_ROOT "/member", "", ZOO_EPHEMERAL);
    EXPECT(ONELOCK_OK, probe(store, "leaf"));
    EXPECT(ONELOCK_BUSY, probe(store, "tree"));
    EXPECT(ONELOCK_DENIED, onelock_break(store, "tree", ONELOCK_FORCE, NULL, &error));
    assert_contains(error_of_try(store, "member", ONELOCK_DENIED).bytes, "ephemeral");
    assert_int_equal(count_listed(store, "", ONELOCK_FORCE), 0);
    /* Enough for the handle to evict the idle nodes of the keys above. */
    for (int i = 0; i < 8 * IDLE_PARENTS; i++) {
        EXPECT(ONELOCK_OK, probe(store, TEXT("other:%d", i)));
    }
    assert_string_equal(peer_read(ZOOKEEPER_ROOT "/leaf", NULL).bytes, "precious");
    assert_string_equal(peer_read(ZOOKEEPER_ROOT "/tree/config", NULL).bytes, "precious");
    peer_close();
}

CASE(a_broken_hold_does_not_end_the_others_in_its_renewal, 0)
{
    onelock_store *store = open_store("ttl=3s");
    onelock_lock *locks[8];
    for (size_t i = 0; i < COUNT_OF(locks); i++) {
        locks[i] = hold(store, TEXT("key:%zu", i));
    }
    onelock_store *contender = open_store("");
    for (size_t i = 1; i < COUNT_OF(locks); i += 2) {
        EXPECT(ONELOCK_OK, onelock_break(contender, TEXT("key:%zu", i), 0, NULL, &error));
    }
    for (size_t i = 1; i < COUNT_OF(locks); i += 2) {
        EVENTUALLY(!onelock_held(locks[i]));
    }
    for (size_t i = 0; i < COUNT_OF(locks); i++) {
        EXPECT(i % 2 ? ONELOCK_LOST : ONELOCK_OK, onelock_release(locks[i], &error));
    }
}

static long long count_nodes(void)
{
    long long count = zookeeper_number(0, "mntr", "zk_znode_count");
    REQUIRE(count > 0);
    return count;
}

CASE(the_node_count_stays_bounded_after_many_keys, 0)
{
    onelock_store *store = open_store("");
    EXPECT(ONELOCK_OK, probe(store, "first"));
    long long before = count_nodes();
    for (int i = 0; i < 16 * IDLE_PARENTS; i++) {
        EXPECT(ONELOCK_OK, probe(store, TEXT("visit:%d", i)));
    }
    assert_true(count_nodes() <= before + IDLE_PARENTS);
}

CASE(the_server_deletes_empty_nodes_and_tokens_still_rise, 0)
{
    zookeeper_restart_with((zookeeper_config){.container_check_ms = 1});
    peer_connect();
    onelock_store *store = open_store("");
    uint64_t token = 0;
    /* Most of these race with the server's deletion of empty containers. */
    for (int i = 0; i < 200; i++) {
        onelock_lock *lock = hold(store, "key");
        assert_true(onelock_token(lock) > token);
        token = onelock_token(lock);
        release(lock);
        EVENTUALLY(i % 20 || !peer_exists(ZOOKEEPER_ROOT "/key"));
    }
    peer_close();
    the_backend->restart(false);
}

static bool succeed(const onelock_lock *lock, onelock_result *result, void *runs)
{
    (void)lock;
    ++*(int *)runs;
    return onelock_result_append(result, "done", 4);
}

CASE(expired_results_are_deleted_and_live_ones_kept, 0)
{
    enum {
        RESULTS = 200
    };
    onelock_store *store = open_store("");
    int runs = 0;
    EXPECT(ONELOCK_OK, onelock_once(store, "kept", NULL, succeed, &runs, NULL, &error));
    for (int i = 0; runs <= RESULTS; i++) {
        text key;
        if (record_bucket_of(format_text(&key, "brief:%d", i)) == record_bucket_of("kept")) {
            EXPECT(ONELOCK_OK, onelock_once(store, key.bytes, ONELOCK_ONCE_OPTIONS(.keep_ms = 1), succeed,
                                            &runs, NULL, &error));
        }
    }
    peer_connect();
    struct Stat bucket;
    peer_read(TEXT(ZOOKEEPER_ROOT "/%%results/%02x", record_bucket_of("kept")), &bucket);
    peer_close();
    assert_in_range(bucket.numChildren, 1, RESULTS / 10);
    EXPECT(ONELOCK_OK, onelock_once(store, "kept", NULL, succeed, &runs, NULL, &error));
    assert_int_equal(runs, RESULTS + 1);
}
