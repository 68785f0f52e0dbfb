/* Exclusion, fencing, re-entry, and keys as bytes. */
#include "harness/runner.h"
#include "harness/unusual_keys.h"

#include <fcntl.h>
#include <sched.h>

CASE(a_held_key_is_busy_until_released, 0)
{
    onelock_store *store = open_store("");
    onelock_store *contender = open_contender(store);
    onelock_lock *lock = hold(store, "team:42");
    assert_true(onelock_held(lock));
    assert_in_range(onelock_remaining_ms(lock), 1, 30000);

    onelock_lock *second = lock;
    onelock_error error;
    assert_int_equal(onelock_acquire(contender, "team:42", NULL, &second, &error), ONELOCK_BUSY);
    assert_null(second);
    assert_int_equal(error.status, ONELOCK_BUSY);
    assert_contains(error.message, "team:42");
    EXPECT(ONELOCK_BUSY, probe(store, "team:42"));
    EXPECT(ONELOCK_OK, probe(contender, "team:43"));
    release(lock);
    EXPECT(ONELOCK_OK, probe(contender, "team:42"));
}

typedef struct counter_state {
    onelock_store *stores[2];
    _Atomic uint64_t count;
    _Atomic uint64_t last_token;
} counter_state;

enum {
    ADDERS = 8,
    ADDS = 200
};

static bool add_under_lock(size_t index, void *data)
{
    counter_state *counter_state = data;
    for (int i = 0; i < ADDS; i++) {
        onelock_lock *lock;
        if (onelock_acquire(counter_state->stores[index % 2], "counter",
                            ONELOCK_OPTIONS(.wait_ms = TEST_TIMEOUT_MS), &lock, NULL) != ONELOCK_OK) {
            return false;
        }
        uint64_t seen = counter_state->count;
        uint64_t token = onelock_token(lock);
        bool rose = atomic_exchange(&counter_state->last_token, token) < token && token <= INT64_MAX;
        sched_yield();
        counter_state->count = seen + 1;
        if (onelock_release(lock, NULL) != ONELOCK_OK || !rose) {
            return false;
        }
    }
    return true;
}

CASE(threads_lose_no_update_and_tokens_rise, 0)
{
    onelock_store *store = open_store("");
    counter_state counter_state = {.stores = {store, open_contender(store)}};
    on_threads(ADDERS, add_under_lock, &counter_state);
    assert_int_equal(counter_state.count, ADDERS * ADDS);
}

CASE(processes_lose_no_update_and_tokens_rise, SHARED)
{
    const char *path = TEXT("%s/counter", scratch_directory());
    int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
    REQUIRE(ftruncate(fd, 16) == 0);
    child_client *adders[4];
    for (size_t i = 0; i < COUNT_OF(adders); i++) {
        adders[i] = child_start("");
    }
    for (size_t i = 0; i < COUNT_OF(adders); i++) {
        child_send(adders[i], TEXT("add %s %d", path, ADDS));
    }
    for (size_t i = 0; i < COUNT_OF(adders); i++) {
        EXPECT(ONELOCK_OK, child_reply(adders[i]));
    }
    uint64_t count;
    REQUIRE(read(fd, &count, sizeof count) == sizeof count);
    close(fd);
    assert_int_equal(count, COUNT_OF(adders) * ADDS);
}

static bool is_refused_reentry(size_t index, void *store)
{
    (void)index;
    onelock_lock *lock;
    return onelock_acquire(store, "key", ONELOCK_OPTIONS(.reentrant = true), &lock, NULL) == ONELOCK_BUSY;
}

CASE(a_thread_reenters_only_on_request, 0)
{
    onelock_store *store = open_store("");
    onelock_lock *outer = hold(store, "key");
    EXPECT(ONELOCK_BUSY, probe(store, "key"));
    on_threads(1, is_refused_reentry, store);
    onelock_lock *inner = hold_with(store, "key", ONELOCK_OPTIONS(.reentrant = true));
    assert_int_equal(onelock_token(inner), onelock_token(outer));
    release(outer);
    assert_true(onelock_held(inner));
    EXPECT(ONELOCK_BUSY, probe(open_contender(store), "key"));
    release(inner);
    EXPECT(ONELOCK_OK, probe(store, "key"));
}

static bool reenters_by_name(size_t index, void *store)
{
    (void)index;
    onelock_lock *lock;
    return onelock_acquire(store, "key", ONELOCK_OPTIONS(.owner = "b", .reentrant = true), &lock, NULL) ==
               ONELOCK_BUSY &&
           onelock_acquire(store, "key", ONELOCK_OPTIONS(.owner = "a", .reentrant = true), &lock, NULL) ==
               ONELOCK_OK &&
           onelock_release(lock, NULL) == ONELOCK_OK;
}

CASE(a_named_owner_reenters_from_any_thread, 0)
{
    onelock_store *store = open_store("");
    onelock_lock *lock = hold_with(store, "key", ONELOCK_OPTIONS(.owner = "a"));
    on_threads(4, reenters_by_name, store);
    assert_true(is_refused_reentry(0, store));
    release(lock);
}

CASE(an_owners_waits_are_granted_together, 0)
{
    static outcome first;
    static outcome second;
    onelock_store *store = open_store("");
    onelock_lock *lock = hold(open_contender(store), "key");
    const onelock_options *options =
        ONELOCK_OPTIONS(.wait_ms = TEST_TIMEOUT_MS, .owner = "a", .reentrant = true);
    start_acquire(store, "key", options, &first);
    start_acquire(store, "key", options, &second);
    release(lock);
    EXPECT(ONELOCK_OK, await_outcome(&first));
    EXPECT(ONELOCK_OK, await_outcome(&second));
    release(first.lock);
    release(second.lock);
}

CASE(keys_that_nearly_match_are_different_locks, 0)
{
    char longest[2][ONELOCK_KEY_MAX + 1] = {{0}};
    memset(longest[0], 'k', ONELOCK_KEY_MAX);
    memset(longest[1], 'k', ONELOCK_KEY_MAX);
    longest[1][ONELOCK_KEY_MAX - 1] = 'l';
    /* clang-format off */
    const char *keys[] = {
        "cafe", "Cafe", "caf\xc3\xa9", "cafe\xcc\x81", "cafe ", " cafe", "caf\xe9", "\xf0\x9f\x94\x92", "\xff", "\x01",
        "a\nb", "a/../b", "a*", "a%", "'; DROP TABLE t; --", "\"]] .. error() --", "\\", "{", "}", "{}", "{a}", "a{}b",
        "a", "a:onelock-queue{a}", "a:onelock-key", "a:onelock-key:onelock-key", longest[0], longest[1],
    };
    /* clang-format on */
    onelock_store *store = open_store("");
    onelock_store *contender = open_contender(store);
    onelock_lock *locks[COUNT_OF(keys)];
    static outcome waits[COUNT_OF(keys)];
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        locks[i] = hold(store, keys[i]);
        EXPECT(ONELOCK_BUSY, probe(contender, keys[i]));
        start_wait(contender, keys[i], &waits[i]);
        await_waiters(store, keys[i], waits_in_store(i + 1) ? 1 : 0);
    }
    if (the_backend->abilities & SHOWS_HOLDER) {
        onelock_report *report;
        EXPECT(ONELOCK_OK, onelock_list(contender, NULL, 0, &report, &error));
        assert_int_equal(onelock_report_count(report), COUNT_OF(keys));
        for (size_t i = 0; i < COUNT_OF(keys); i++) {
            assert_true(inspect(store, onelock_report_at(report, i)->key).held);
        }
        onelock_report_free(report);
    }
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        assert_int_equal(waits[i].calls, 0);
        release(locks[i]);
        EXPECT(ONELOCK_OK, await_outcome(&waits[i]));
        release(waits[i].lock);
    }
}

CASE(seeded_unusual_keys_are_busy_only_for_their_equals, 0)
{
    static text keys[300];
    static onelock_lock *locks[COUNT_OF(keys)];
    onelock_store *store = open_store("");
    onelock_store *stores[] = {store, open_contender(store)};
    random_state random_state = random_from_seed(1);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        keys[i] = unusual_key(&random_state);
        bool repeated = false;
        for (size_t before = 0; before < i; before++) {
            repeated |= strcmp(keys[before].bytes, keys[i].bytes) == 0;
        }
        EXPECT(repeated ? ONELOCK_BUSY : ONELOCK_OK,
               onelock_acquire(stores[i % 2], keys[i].bytes, NULL, &locks[i], &error));
    }
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        release(locks[i]);
    }
}

CASE(bad_arguments_are_invalid, 0)
{
    onelock_store *store = open_store("");
    onelock_lock *lock;
    onelock_error why;
    assert_int_equal(onelock_acquire(store, TEXT("%0513d", 0), NULL, &lock, &why), ONELOCK_INVALID);
    assert_contains(why.message, "512");
    EXPECT(ONELOCK_INVALID, probe(store, ""));
    EXPECT(ONELOCK_INVALID, probe(store, NULL));
    EXPECT(ONELOCK_INVALID, probe(NULL, "key"));
    EXPECT(ONELOCK_INVALID, onelock_acquire(store, "key", ONELOCK_OPTIONS(.wait_ms = -2), &lock, &error));
    EXPECT(ONELOCK_INVALID, onelock_acquire(store, "key", ONELOCK_OPTIONS(.max_hold_ms = -1), &lock, &error));
    EXPECT(ONELOCK_INVALID,
           onelock_acquire(store, "key", ONELOCK_OPTIONS(.label = TEXT("%0129d", 0)), &lock, &error));
    EXPECT(ONELOCK_INVALID, onelock_acquire(store, "key", &(onelock_options){.wait_ms = 1}, &lock, &error));
    release(hold_with(store, "key", ONELOCK_OPTIONS(.wait_ms = INT64_MAX, .max_hold_ms = INT64_MAX)));
}

CASE(a_prefix_is_the_start_of_the_key, SHARED)
{
    onelock_lock *lock = hold(open_store("prefix=shop:"), "order");
    onelock_store *plain = open_store("");
    EXPECT(ONELOCK_OK, probe(plain, "order"));
    EXPECT(ONELOCK_BUSY, probe(plain, "shop:order"));
    release(lock);
}

CASE(the_longest_prefix_key_and_label_fit_together, 0)
{
    onelock_store *store = open_store(TEXT("prefix=%0128d", 1));
    const char *key = TEXT("%0512d", 2);
    const char *label = TEXT("%0128d", 3);
    onelock_lock *lock = hold_with(store, key, ONELOCK_OPTIONS(.label = label));
    if (the_backend->abilities & SHOWS_HOLDER) {
        onelock_report *report;
        EXPECT(ONELOCK_OK, onelock_list(store, "0", 0, &report, &error));
        REQUIRE(onelock_report_count(report) == 1);
        assert_string_equal(onelock_report_at(report, 0)->key, key);
        assert_string_equal(onelock_report_at(report, 0)->label, label);
        onelock_report_free(report);
    }
    release(lock);
}
