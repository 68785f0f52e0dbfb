/* Waits: their ends, their order, and what they leave behind. */
#include "harness/runner.h"

CASE(a_timed_wait_lasts_its_time, 0)
{
    onelock_store *store = open_store("");
    onelock_lock *lock = hold(store, "key");
    onelock_store *callers[] = {store, open_contender(store)};
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        onelock_lock *second;
        int64_t began = now_ms();
        EXPECT(ONELOCK_BUSY,
               onelock_acquire(callers[i], "key", ONELOCK_OPTIONS(.wait_ms = 200), &second, &error));
        assert_in_range(now_ms() - began, 200, 200 + 3000);
    }
    release(lock);
}

typedef struct cancelling {
    onelock_store *store;
    onelock_canceller *canceller;
} cancelling;

static bool wait_or_cancel(size_t index, void *data)
{
    const cancelling *scenario = data;
    if (index == 0) {
        await_waiters(scenario->store, "key", 3);
        onelock_cancel(scenario->canceller);
        return true;
    }
    onelock_lock *lock;
    return onelock_acquire(scenario->store, "key",
                           ONELOCK_OPTIONS(.wait_ms = ONELOCK_FOREVER, .canceller = scenario->canceller),
                           &lock, NULL) == ONELOCK_CANCELLED;
}

CASE(another_thread_cancels_endless_waits, 0)
{
    cancelling scenario = {.store = open_store("")};
    onelock_lock *lock = hold(open_contender(scenario.store), "key");
    EXPECT(ONELOCK_OK, onelock_canceller_new(&scenario.canceller, &error));
    on_threads(4, wait_or_cancel, &scenario);
    release(lock);
    EXPECT(ONELOCK_CANCELLED,
           onelock_acquire(scenario.store, "free", ONELOCK_OPTIONS(.canceller = scenario.canceller), &lock,
                           &error));
    onelock_canceller_free(scenario.canceller);
}

static bool until_the_third_time(void *count)
{
    return ++*(int *)count < 3;
}

CASE(a_waiting_thread_ends_its_own_wait, 0)
{
    onelock_store *store = open_store("");
    onelock_lock *lock = hold(open_contender(store), "key");
    onelock_lock *second;
    int count = 0;
    EXPECT(ONELOCK_CANCELLED, onelock_acquire_all(store, (const char *[]){"free", "key"}, 2,
                                                  ONELOCK_OPTIONS(.wait_ms = TEST_TIMEOUT_MS,
                                                                  .keep_waiting = until_the_third_time,
                                                                  .keep_waiting_data = &count),
                                                  &second, &error));
    assert_true(count >= 3);
    release(lock);
    EVENTUALLY(probe(store, "free") == ONELOCK_OK && probe(store, "key") == ONELOCK_OK);
}

CASE(waiters_are_served_in_order, FIFO_ORDER)
{
    static outcome waits[6];
    onelock_store *store = open_store("");
    onelock_lock *lock = hold(store, "key");
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        start_wait(open_contender(store), "key", &waits[i]);
        await_waiters(store, "key", i + 1);
    }
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        release(lock);
        EXPECT(ONELOCK_OK, await_outcome(&waits[i]));
        lock = waits[i].lock;
    }
    release(lock);
}

/* A waiter that gets no wakeup polls, which takes half a second or more. A busy machine makes fewer turns. */
CASE(a_release_wakes_the_waiter, NO_POLLING)
{
    static outcome wait;
    onelock_store *store = open_store("");
    onelock_store *stores[] = {open_contender(store), store};
    onelock_lock *lock = hold(store, "key");
    int64_t enough = now_ms() + TEST_TIMEOUT_MS / 2;
    size_t turn = 0;
    size_t late = 0;
    for (; turn < 100 || (turn < 1000 && now_ms() < enough); turn++) {
        start_wait(stores[turn % 2], "key", &wait);
        /* The other releases race with the waiter's first request. */
        if (turn % 4 < 2) {
            await_waiters(store, "key", 1);
        }
        release(lock);
        int64_t released = now_ms();
        EXPECT(ONELOCK_OK, await_outcome(&wait));
        lock = wait.lock;
        late += now_ms() - released > 400;
    }
    release(lock);
    assert_in_range(late, 0, turn / 25);
}

CASE(waiters_that_leave_or_die_hold_nobody_back, SHARED)
{
    static outcome cancelled;
    static outcome last;
    onelock_store *store = open_store("");
    onelock_lock *lock = hold(store, "key");
    onelock_canceller *canceller;
    EXPECT(ONELOCK_OK, onelock_canceller_new(&canceller, &error));
    start_acquire(open_store(""), "key", ONELOCK_OPTIONS(.wait_ms = ONELOCK_FOREVER, .canceller = canceller),
                  &cancelled);
    child_client *killed = child_start(SHORT_TTL);
    child_send(killed, "acquire key -1");
    await_waiters(store, "key", 2);
    start_wait(open_store(""), "key", &last);
    await_waiters(store, "key", 3);
    EXPECT(ONELOCK_BUSY, child_call(child_start(""), "acquire key 50"));

    onelock_cancel(canceller);
    onelock_canceller_free(canceller);
    EXPECT(ONELOCK_CANCELLED, await_outcome(&cancelled));
    child_kill(killed);
    release(lock);
    EXPECT(ONELOCK_OK, await_outcome(&last));
    release(last.lock);
}

static bool wait_briefly(size_t index, void *stores)
{
    unsigned seed = (unsigned)index;
    for (int i = 0; i < 100; i++) {
        onelock_lock *lock;
        onelock_status status =
            onelock_acquire(((onelock_store **)stores)[index % 4], "key",
                            ONELOCK_OPTIONS(.wait_ms = 1 + rand_r(&seed) % 5), &lock, NULL);
        if (status == ONELOCK_OK) {
            usleep(1500);
            status = onelock_release(lock, NULL);
        }
        if (status != ONELOCK_OK && status != ONELOCK_BUSY) {
            return false;
        }
    }
    return true;
}

/* The long lease keeps expiry from cleaning up. */
CASE(short_waits_leave_nothing_behind, 0)
{
    onelock_store *store = open_store("ttl=1h");
    on_threads(
        16, wait_briefly,
        (onelock_store *[]){store, open_contender(store), open_contender(store), open_contender(store)});
    EVENTUALLY(!inspect(store, "key").held);
}

static void release_if_granted(onelock_lock *lock, const onelock_error *result, void *ended)
{
    onelock_status status = result->status;
    bool released = onelock_release(lock, NULL) == ONELOCK_OK;
    *(atomic_int *)ended += released && (status == ONELOCK_OK || status == ONELOCK_CANCELLED);
}

static atomic_int churned;

static bool acquire_and_cancel(size_t index, void *stores)
{
    unsigned seed = (unsigned)index;
    for (int i = 0; i < 500; i++) {
        const char *key = i % 2 ? "a" : "b";
        onelock_canceller *canceller;
        if (onelock_canceller_new(&canceller, NULL) != ONELOCK_OK ||
            onelock_acquire_async(((onelock_store **)stores)[index % 2], &key, 1,
                                  ONELOCK_OPTIONS(.wait_ms = ONELOCK_FOREVER, .canceller = canceller),
                                  release_if_granted, &churned, NULL) != ONELOCK_OK) {
            return false;
        }
        if (i % 3) {
            usleep((unsigned)rand_r(&seed) % 200);
        }
        onelock_cancel(canceller);
        onelock_canceller_free(canceller);
    }
    return true;
}

CASE(cancelling_at_any_moment_leaves_nothing_held, 0)
{
    onelock_store *store = open_store("ttl=1h");
    on_threads(6, acquire_and_cancel, (onelock_store *[]){store, open_contender(store)});
    EVENTUALLY(churned == 6 * 500);
    EVENTUALLY(!inspect(store, "a").held && !inspect(store, "b").held);
}

CASE(a_thousand_waits_need_no_thread_each, 0)
{
    static outcome waits[1000];
    static onelock_lock *locks[COUNT_OF(waits) / 2];
    onelock_store *store = open_store("");
    onelock_store *contender = open_contender(store);
    for (size_t i = 0; i < COUNT_OF(locks); i++) {
        locks[i] = hold(store, TEXT("key:%zu", i));
    }
    size_t threads = count_threads();
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        start_wait(contender, TEXT("key:%zu", i % COUNT_OF(locks)), &waits[i]);
    }
    await_waiters(contender, "key:499", waits_in_store(COUNT_OF(locks)) ? 2 : 1);
    assert_in_range(count_threads(), 1, threads + 32);
    for (size_t i = 0; i < COUNT_OF(locks); i++) {
        release(locks[i]);
    }
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        EXPECT(ONELOCK_OK, await_outcome(&waits[i]));
        release(waits[i].lock);
    }
}

CASE(a_release_can_be_started_and_heard_of, 0)
{
    static outcome released;
    onelock_store *store = open_store("");
    EXPECT(ONELOCK_OK, onelock_release_async(hold(store, "key"), NULL, record_outcome, &released, &error));
    EXPECT(ONELOCK_OK, await_outcome(&released));
    EXPECT(ONELOCK_OK, probe(open_contender(store), "key"));
}

CASE(closing_cancels_waits_and_ends_holds, 0)
{
    static outcome wait;
    static outcome loss;
    onelock_store *store = open_store("ttl=1h");
    onelock_lock *lock =
        hold_with(store, "key", ONELOCK_OPTIONS(.on_lost = record_outcome, .on_lost_data = &loss));
    start_wait(store, "key", &wait);
    close_store(store);
    assert_int_equal(wait.calls, 1);
    assert_int_equal(wait.result.status, ONELOCK_CANCELLED);
    assert_int_equal(loss.calls, 1);
    assert_false(onelock_held(lock));
    EXPECT(ONELOCK_OK, probe(open_store(""), "key"));
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
}
