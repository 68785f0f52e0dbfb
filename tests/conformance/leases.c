/* Leases, and holders that are stuck, killed, frozen or forked. */
#include "harness/runner.h"

CASE(a_holder_and_a_waiter_outlast_five_leases, 0)
{
    static outcome wait;
    onelock_store *store = open_store(SHORT_TTL);
    onelock_lock *lock = hold(store, "key");
    start_wait(open_contender(store), "key", &wait);
    THROUGHOUT(5 * SHORT_TTL_MS, onelock_held(lock) && wait.calls == 0);
    release(lock);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    assert_true(onelock_remaining_ms(wait.lock) > SHORT_TTL_MS / 3);
    release(wait.lock);
}

CASE(max_hold_ends_a_stuck_hold, 0)
{
    static outcome loss;
    onelock_store *store = open_store("ttl=1h");
    int64_t began = now_ms();
    onelock_lock *stuck = hold_with(
        store, "key", ONELOCK_OPTIONS(.max_hold_ms = 200, .on_lost = record_outcome, .on_lost_data = &loss));
    assert_true(onelock_remaining_ms(stuck) <= 200);
    onelock_lock *next = hold_when_free(open_contender(store), "key");
    assert_false(onelock_held(stuck));
    assert_true(now_ms() - began >= 200);
    assert_true(onelock_token(next) > onelock_token(stuck));
    EXPECT(ONELOCK_LOST, await_outcome(&loss));
    assert_contains(loss.result.message, "max_hold");
    EXPECT(ONELOCK_LOST, onelock_release(stuck, &error));
    release(next);
}

static void release_own_lock(onelock_lock *lock, const onelock_error *why, void *outcome)
{
    (void)why;
    onelock_error result;
    onelock_release(lock, &result);
    record_outcome(NULL, &result, outcome);
}

CASE(a_callback_may_release, 0)
{
    static outcome released;
    hold_with(open_store(""), "key",
              ONELOCK_OPTIONS(.max_hold_ms = 10, .on_lost = release_own_lock, .on_lost_data = &released));
    EXPECT(ONELOCK_LOST, await_outcome(&released));
}

static void expect_unreleased(onelock_lock *lock, const onelock_error *why, void *released)
{
    (void)lock;
    (void)why;
    usleep(200);
    if (*(atomic_bool *)released) {
        abort();
    }
}

CASE(no_callback_runs_after_the_release, 0)
{
    static atomic_bool released[200];
    onelock_store *store = open_store("");
    for (unsigned i = 0; i < COUNT_OF(released); i++) {
        onelock_lock *lock =
            hold_with(store, "key",
                      ONELOCK_OPTIONS(.wait_ms = TEST_TIMEOUT_MS, .max_hold_ms = 1,
                                      .on_lost = expect_unreleased, .on_lost_data = &released[i]));
        usleep(800 + 3 * i);
        onelock_status status = onelock_release(lock, NULL);
        released[i] = true;
        assert_true(status == ONELOCK_OK || status == ONELOCK_LOST);
    }
}

static void block_callback(onelock_lock *lock, const onelock_error *why, void *stage)
{
    (void)lock;
    (void)why;
    *(atomic_int *)stage = 1;
    for (int64_t end = now_ms() + TEST_TIMEOUT_MS; *(atomic_int *)stage == 1 && now_ms() < end;) {
        usleep(1000);
    }
}

CASE(a_slow_callback_delays_no_other_lock, 0)
{
    static atomic_int stage;
    static outcome loss;
    onelock_store *store = open_store(SHORT_TTL);
    onelock_lock *steady = hold(store, "steady");
    onelock_lock *slow = hold_with(
        store, "slow", ONELOCK_OPTIONS(.max_hold_ms = 1, .on_lost = block_callback, .on_lost_data = &stage));
    EVENTUALLY(stage == 1);
    onelock_lock *brief = hold_with(
        store, "brief", ONELOCK_OPTIONS(.max_hold_ms = 1, .on_lost = record_outcome, .on_lost_data = &loss));
    EXPECT(ONELOCK_LOST, await_outcome(&loss));
    THROUGHOUT(SHORT_TTL_MS, onelock_held(steady));
    stage = 2;
    EXPECT(ONELOCK_LOST, onelock_release(slow, &error));
    EXPECT(ONELOCK_LOST, onelock_release(brief, &error));
    release(steady);
}

CASE(a_killed_holders_key_comes_free, SHARED)
{
    child_client *holder = child_start(the_backend->abilities & DETECTS_DEATH ? "ttl=1h" : SHORT_TTL);
    EXPECT(ONELOCK_OK, child_call(holder, "acquire key 0"));
    child_kill(holder);
    onelock_lock *lock = hold_with(
        open_store(""), "key", ONELOCK_OPTIONS(.wait_ms = SHORT_TTL_MS + the_backend->granularity_ms + 1000));
    assert_true(onelock_token(lock) > holder->token);
    release(lock);
}

CASE(a_frozen_holder_is_told_and_harms_nobody, SHARED)
{
    child_client *frozen = child_start(SHORT_TTL);
    EXPECT(ONELOCK_OK, child_call(frozen, "acquire key 0"));
    process_freeze(frozen->pid);
    onelock_store *store = open_store("");
    onelock_lock *lock = hold_when_free(store, "key");
    assert_true(onelock_token(lock) > frozen->token);
    child_send(frozen, "held");
    process_thaw(frozen->pid);
    EXPECT(ONELOCK_LOST, child_reply(frozen));
    EXPECT(ONELOCK_LOST, child_call(frozen, "release"));
    EXPECT(ONELOCK_BUSY, child_call(frozen, "acquire key 0"));
    release(lock);
}

CASE(a_frozen_waiter_does_not_wake_up_holding, SHARED)
{
    onelock_store *store = open_store("");
    onelock_lock *lock = hold(store, "key");
    child_client *frozen = child_start(SHORT_TTL);
    child_send(frozen, "acquire key -1");
    await_waiters(store, "key", 1);
    process_freeze(frozen->pid);
    release(lock);
    lock = hold_when_free(store, "key");
    process_thaw(frozen->pid);
    await_waiters(store, "key", 1);
    uint64_t token = onelock_token(lock);
    release(lock);
    EXPECT(ONELOCK_OK, child_reply(frozen));
    assert_true(frozen->token > token);
    EXPECT(ONELOCK_OK, child_call(frozen, "release"));
}

CASE(a_process_frozen_past_every_deadline_blames_no_store_and_leaves_nothing, SHARED)
{
    child_client *frozen = child_start("ttl=1s&timeout=2s");
    EXPECT(ONELOCK_OK, child_call(frozen, TEXT("acquire key %d", TEST_TIMEOUT_MS)));
    onelock_store *store = open_store("");
    onelock_lock *lock = hold(store, "other");
    child_send(frozen, "acquire other 500");
    /* On a busy machine so short a wait can end unseen, and then it is begun again. */
    for (int64_t give_up = now_ms() + TEST_TIMEOUT_MS; inspect(store, "other").waiters != 1; usleep(1000)) {
        REQUIRE(now_ms() < give_up);
        if (child_has_replied(frozen)) {
            EXPECT(ONELOCK_BUSY, child_reply(frozen));
            child_send(frozen, "acquire other 500");
        }
    }
    process_freeze(frozen->pid);
    release(hold_when_free(store, "key"));
    THROUGHOUT(3000, onelock_held(lock));
    process_thaw(frozen->pid);
    EXPECT(ONELOCK_BUSY, child_reply(frozen));
    release(lock);
    EVENTUALLY(the_backend->leftovers() == 0);
}

CASE(a_forked_child_cannot_free_the_lock, SHARED)
{
    child_client *parent = child_start(SHORT_TTL);
    EXPECT(ONELOCK_OK, child_call(parent, "acquire key 0"));
    EXPECT(ONELOCK_OK, child_call(parent, "fork meddle"));
    EXPECT(ONELOCK_BUSY, probe(open_store(""), "key"));
    EXPECT(ONELOCK_OK, child_call(parent, "release"));
}

CASE(a_forked_child_keeps_nothing_alive, SHARED)
{
    child_client *parent = child_start(the_backend->abilities & DETECTS_DEATH ? "ttl=1h" : SHORT_TTL);
    EXPECT(ONELOCK_OK, child_call(parent, "acquire key 0"));
    EXPECT(ONELOCK_OK, child_call(parent, "fork linger"));
    child_kill(parent);
    release(hold_when_free(open_store(""), "key"));
}

/* ThreadSanitizer cannot start a thread in the child of a process that has some. */
#ifndef __SANITIZE_THREAD__
CASE(a_forked_child_opens_its_own_store, SHARED)
{
    child_client *parent = child_start(SHORT_TTL);
    EXPECT(ONELOCK_OK, child_call(parent, "acquire key 0"));
    EXPECT(ONELOCK_BUSY, child_call(parent, "open-in-child key"));
    EXPECT(ONELOCK_OK, child_call(parent, "open-in-child other"));
    EXPECT(ONELOCK_OK, child_call(parent, "release"));
}
#endif

CASE(a_store_that_loses_its_data_tells_holders, SHARED)
{
    static outcome loss;
    onelock_store *store = open_store("ttl=6s");
    onelock_lock *lock =
        hold_with(store, "key", ONELOCK_OPTIONS(.on_lost = record_outcome, .on_lost_data = &loss));
    the_backend->restart(false);
    int64_t restarted = now_ms();
    EXPECT(ONELOCK_LOST, await_outcome(&loss));
    assert_in_range(now_ms() - restarted, 0, 6000 / 3 + 3000);
    assert_false(onelock_held(lock));
    onelock_lock *next = hold_when_free(store, "key");
    assert_true(onelock_token(next) > onelock_token(lock) || the_backend->abilities & TOKENS_FROM_DATA);
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
    EXPECT(ONELOCK_BUSY, probe(open_store(""), "key"));
    release(next);
}
