/* Replicas and failovers, in a cluster and under sentinels. */
#include "harness/runner.h"
#include "servers/redis_group.h"
#include "stores/redis_account.h"

#include <onelock/ticket.h>

CASE(a_hold_and_a_wait_outlive_a_failover, REDIS_REPLICATED)
{
    static outcome wait;
    redis_shard *shard = shard_of("key");
    onelock_store *idle = open_store("");
    EXPECT(ONELOCK_OK, probe(idle, "key"));
    onelock_store *store = open_store("ttl=20s");
    onelock_lock *lock = hold(store, "key");
    start_wait(open_store(""), "key", &wait);
    await_waiters(store, "key", 1);
    shard_await_replica(shard);
    shard_fail_over(shard);
    EXPECT(ONELOCK_BUSY, probe(idle, "key"));
    int64_t end = now_ms() + onelock_remaining_ms(lock);
    EVENTUALLY(now_ms() + onelock_remaining_ms(lock) > end + 1000 && onelock_held(lock));
    assert_int_equal(wait.calls, 0);
    uint64_t token = onelock_token(lock);
    release(lock);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    assert_true(onelock_token(wait.lock) > token);
    release(wait.lock);
    shard_repair(shard);
}

CASE(a_holder_is_notified_when_the_new_primary_lacks_its_lock, REDIS_REPLICATED)
{
    static outcome loss;
    redis_shard *shard = shard_of("key");
    shard_cut_replication(shard);
    onelock_lock *lock = hold_with(open_store("ttl=20s"), "key",
                                   ONELOCK_OPTIONS(.on_lost = record_outcome, .on_lost_data = &loss));
    int64_t end = now_ms() + onelock_remaining_ms(lock);
    shard_fail_over(shard);
    onelock_lock *contenders = hold_when_free(open_store(""), "key");
    EXPECT(ONELOCK_LOST, await_outcome(&loss));
    /* The lease has not ended, so the loss was reported by the new primary. */
    assert_true(now_ms() < end);
    assert_true(onelock_token(contenders) > onelock_token(lock));
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
    release(contenders);
    shard_repair(shard);
}

CASE(with_confirmation_only_what_the_replica_has_is_granted, REDIS_REPLICATED)
{
    redis_shard *shard = shard_of("key");
    onelock_lock *confirmed = hold(open_store("replicas=1&ttl=1h"), "{key}:confirmed");
    shard_cut_replication(shard);
    expect_try_error(ONELOCK_UNAVAILABLE, "", store_url("replicas=1&timeout=1s").bytes);
    EVENTUALLY(node_number(shard->primary, "EXISTS key") == 0);
    shard_fail_over(shard);
    onelock_store *contender = open_store("");
    release(hold_when_free(contender, "key"));
    EXPECT(ONELOCK_BUSY, probe(contender, "{key}:confirmed"));
    shard_repair(shard);
    release(confirmed);
}

CASE(a_grant_to_a_waiter_and_a_renewal_need_confirmation_too, REDIS_REPLICATED)
{
    static outcome wait;
    redis_shard *shard = shard_of("key");
    onelock_store *store = open_store("");
    onelock_lock *lock = hold(store, "key");
    onelock_lock *unrenewed = hold(open_store("replicas=1&" SHORT_TTL), "{key}:other");
    start_wait(open_store("replicas=1&timeout=1s"), "key", &wait);
    EVENTUALLY(node_reply_has(shard->primary, " 1 x ", "HVALS key:onelock-places{key}"));
    shard_cut_replication(shard);
    release(lock);
    EVENTUALLY(!onelock_held(unrenewed));
    assert_int_equal(wait.calls, 0);
    EXPECT(ONELOCK_LOST, onelock_release(unrenewed, &error));
    shard_repair(shard);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    release(wait.lock);
}

CASE(a_ticket_needs_confirmation_also_when_its_request_is_repeated, REDIS_REPLICATED)
{
    redis_shard *shard = shard_of("key");
    onelock_lock *lock = hold(open_store("replicas=1&timeout=2s"), "key");
    shard_cut_replication(shard);
    char *ticket;
    EXPECT(ONELOCK_UNAVAILABLE, onelock_detach(lock, 3600000, &ticket, &error));
    shard_repair(shard);
    EXPECT(ONELOCK_OK, onelock_break(open_store(""), "key", 0, NULL, &error));
}

CASE(too_few_replicas_are_named_as_the_cause, REDIS_REPLICATED)
{
    expect_try_error(ONELOCK_UNAVAILABLE, "1 of the 2 replicas", store_url("replicas=2&timeout=6s").bytes);
    assert_true(warns_of(store_url("replicas=2").bytes, "add replicas"));
    assert_true(warns_of(store_url("").bytes, "put replicas=1 in the URL"));
    assert_false(warns_of(store_url("replicas=1").bytes, "replicas="));
    assert_true(warns_of(store_url("replicas=1").bytes, "set appendonly yes"));
}

CASE(a_handle_leaves_a_primary_that_is_replaced_alive_or_frozen, REDIS_REPLICATED)
{
    redis_shard *shard = shard_of("key");
    onelock_store *store = open_store("timeout=1s&ttl=2s");
    for (int frozen = 0; frozen < 2; frozen++) {
        release(hold_when_free(store, "key"));
        shard_await_replica(shard);
        pid_t old = shard->primary->pid;
        if (frozen) {
            process_freeze(old);
        }
        shard_promote(shard);
        /* A live old primary grants locks until it or the handle learns of the change. */
        for (int64_t end = now_ms() + TEST_TIMEOUT_MS, there = 0; !there;) {
            REQUIRE(now_ms() < end);
            onelock_lock *lock = hold_when_free(store, "key");
            there = node_number(shard->primary, "EXISTS key");
            onelock_release(lock, NULL);
        }
        process_thaw(old);
        shard_repair(shard);
    }
}

typedef struct contenders {
    onelock_store *stores[3];
    pthread_t threads[3];
    atomic_size_t next;
    atomic_bool stopping;
    atomic_int grants;
    atomic_int faults;
    pthread_mutex_t mutex; /* guards the rest */
    onelock_lock *holder;
    uint64_t token;
} contenders;

static void check_grant(contenders *clients, onelock_lock *lock)
{
    pthread_mutex_lock(&clients->mutex);
    if (onelock_held(lock)) {
        clients->faults +=
            (clients->holder && onelock_held(clients->holder)) || onelock_token(lock) <= clients->token;
        clients->holder = lock;
        clients->token = onelock_token(lock);
        clients->grants++;
    }
    pthread_mutex_unlock(&clients->mutex);
}

static void *take_turns(void *data)
{
    contenders *clients = data;
    onelock_store *store = clients->stores[clients->next++];
    while (!clients->stopping) {
        onelock_lock *lock;
        if (onelock_acquire(store, "key", ONELOCK_OPTIONS(.wait_ms = 500), &lock, NULL) == ONELOCK_OK) {
            check_grant(clients, lock);
            usleep(5000);
            pthread_mutex_lock(&clients->mutex);
            clients->holder = clients->holder == lock ? NULL : clients->holder;
            pthread_mutex_unlock(&clients->mutex);
            onelock_release(lock, NULL);
        }
    }
    return NULL;
}

CASE(holders_with_confirmation_never_overlap_through_failovers, REDIS_REPLICATED)
{
    static contenders clients = {.mutex = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < COUNT_OF(clients.stores); i++) {
        clients.stores[i] = open_store("replicas=1&ttl=3s&timeout=1s");
    }
    for (size_t i = 0; i < COUNT_OF(clients.threads); i++) {
        REQUIRE(pthread_create(&clients.threads[i], NULL, take_turns, &clients) == 0);
    }
    for (int round = 0; round < 3; round++) {
        if (round > 0) {
            shard_fail_over(shard_of("key"));
            shard_repair(shard_of("key"));
        }
        int before = clients.grants;
        EVENTUALLY(clients.grants > before + 30);
    }
    clients.stopping = true;
    for (size_t i = 0; i < COUNT_OF(clients.threads); i++) {
        pthread_join(clients.threads[i], NULL);
    }
    assert_int_equal(clients.faults, 0);
}

CASE(the_documented_rights_are_enough_for_a_group, REDIS_REPLICATED)
{
    for (size_t i = 0; i < the_group.node_count; i++) {
        add_documented_account(&the_group.nodes[i], 6);
        node_text(&the_group.nodes[i], "ACL LOG RESET");
    }
    text plain = store_url("replicas=1");
    char *hosts = strstr(plain.bytes, "//");
    const char *url = TEXT("%.*s//app:secret@%s", (int)(hosts - plain.bytes), plain.bytes, hosts + 2);
    use_every_feature(url);
    for (size_t i = 0; i < the_group.node_count; i++) {
        assert_int_equal(node_number(&the_group.nodes[i], "ACL LOG"), 0);
    }
    assert_false(warns_of(TEXT("%s&prefix=app:", url), "rights"));
}
