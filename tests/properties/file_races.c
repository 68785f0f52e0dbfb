/* file_races [SEED]: entry counts and cached refusals, when requests overlap or are interrupted. */
#include "properties/file_calls.h"

enum {
    THREAD_STEPS = 10000
};

static uint64_t seed = 1;

static void hold_permits(file_store *store, driver_request *holds, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        holds[i] = request_for("pool", permit);
        assert_int_equal(call(file_take, store, &holds[i]), ONELOCK_OK);
    }
}

static onelock_status try_permit(file_store *store)
{
    driver_request request = request_for("pool", permit);
    return call(file_take, store, &request);
}

static count_reading count_of_pool(file_store *store)
{
    queue queue = queue_for(store, "pool");
    return entry_count_read(&queue, permit, store->table.file->last_ticket);
}

/* The driver never counts an entry whose ticket another process has drawn, here one of version 0.1.0. */
static void an_entry_that_was_not_counted_is_not_subtracted(void **state)
{
    (void)state;
    driver_request holds[PERMITS - 1];
    file_store *store = open_handle("uncounted");
    hold_permits(store, holds, COUNT_OF(holds));
    driver_request request = request_for("pool", permit);
    slot *slot = publish_old_entry(store, &request);
    slot->ticket = draw_old_ticket(store);
    queue queue = queue_for(store, "pool");
    entry_count_remove(&queue, entry_at(&store->table, slot));
    assert_int_equal(entry_count_read(&queue, permit, 0).entries, COUNT_OF(holds));
    file_driver.close(store);
}

static void a_recount_includes_an_entry_that_has_no_ticket_yet(void **state)
{
    (void)state;
    driver_request holds[PERMITS - 1];
    file_store *store = open_handle("unassigned");
    hold_permits(store, holds, COUNT_OF(holds));
    driver_request request = request_for("pool", permit);
    slot *slot = publish_old_entry(store, &request);
    uint64_t ticket = draw_old_ticket(store);
    table_next_ticket(&store->table);
    queue queue = queue_for(store, "pool");
    entry_count_recount(&queue, permit);
    slot->ticket = ticket;
    assert_int_equal(count_of_pool(store).entries, PERMITS);
    assert_int_equal(try_permit(store), ONELOCK_BUSY);
    file_driver.close(store);
}

static void a_recount_that_was_interrupted_is_finished_by_the_next_grant(void **state)
{
    (void)state;
    driver_request holds[PERMITS - 2];
    file_store *store = open_handle("interrupted");
    hold_permits(store, holds, COUNT_OF(holds));
    summary_for(&store->table, queue_for(store, "pool").hash)->count ^= COUNT_VALID ^ COUNT_INCOMPLETE;
    assert_false(count_of_pool(store).is_valid);
    assert_int_equal(try_permit(store), ONELOCK_OK);
    assert_in_range(count_of_pool(store).entries, PERMITS - 1, 2 * PERMITS);
    assert_int_equal(try_permit(store), ONELOCK_OK);
    assert_int_equal(try_permit(store), ONELOCK_BUSY);
    file_driver.close(store);
}

static void a_recount_finds_an_entry_in_another_mode(void **state)
{
    (void)state;
    driver_request holds[PERMITS - 2];
    file_store *store = open_handle("mixed");
    hold_permits(store, holds, COUNT_OF(holds));
    driver_request waiter = request_for("pool", exclusive);
    waiter.queue = true;
    assert_int_equal(call(file_take, store, &waiter), ONELOCK_BUSY);
    queue queue = queue_for(store, "pool");
    entry_count_recount(&queue, permit);
    assert_int_equal(try_permit(store), ONELOCK_BUSY);
    file_driver.close(store);
}

static void a_woken_waiter_that_leaves_wakes_the_next(void **state)
{
    (void)state;
    driver_request holds[PERMITS];
    driver_request waiters[] = {request_for("pool", permit), request_for("pool", permit)};
    file_store *store = open_handle("woken");
    hold_permits(store, holds, PERMITS);
    for (size_t i = 0; i < COUNT_OF(waiters); i++) {
        waiters[i].queue = true;
        assert_int_equal(call(file_take, store, &waiters[i]), ONELOCK_BUSY);
    }
    file_release(store, holds, COUNT_OF(waiters), NEVER);
    const _Atomic uint32_t *wakeups = &store->table.file->wakeups[queue_for(store, "pool").column];
    uint32_t before = *wakeups;
    call(file_release, store, &waiters[0]);
    assert_int_not_equal(*wakeups, before);
    file_driver.close(store);
}

/* The hold is not the first of its owner, so the cache does not read its entry again. */
static void a_cached_refusal_ends_when_any_hold_expires_or_is_detached(void **state)
{
    (void)state;
    driver_request holds[PERMITS];
    file_store *store = open_handle("expiry");
    hold_permits(store, holds, PERMITS);
    test_time += LEASE - MILLISECOND;
    file_renew(store, holds, PERMITS - 1, NEVER);
    assert_int_equal(try_permit(store), ONELOCK_BUSY);
    test_time += MILLISECOND;
    assert_int_equal(try_permit(store), ONELOCK_OK);

    assert_int_equal(try_permit(store), ONELOCK_BUSY);
    file_detach(store, &holds[PERMITS / 2], NEVER);
    assert_int_equal(try_permit(store), ONELOCK_OK);
    file_driver.close(store);
}

static void a_refusal_is_not_kept_for_a_new_table(void **state)
{
    (void)state;
    driver_request holds[PERMITS];
    file_store *store = open_handle("removed");
    hold_permits(store, holds, PERMITS);
    assert_int_equal(try_permit(store), ONELOCK_BUSY);
    REQUIRE(store->refusal.until && unlink(store->table.path.text) == 0);
    assert_int_equal(try_permit(store), ONELOCK_OK);
    assert_int_equal(store->refusal.until, 0);
    file_driver.close(store);
}

/* The names differ only after their first slot. */
static void a_cached_refusal_is_not_used_for_a_similar_name(void **state)
{
    (void)state;
    char names[2][SLOT_TEXT + 8];
    file_store *store = open_handle("similar");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        snprintf(names[i], sizeof *names, "%0*zu", SLOT_TEXT + 4, i);
    }
    driver_request hold = request_for(names[1], permit);
    assert_int_equal(call(file_take, store, &hold), ONELOCK_OK);
    for (size_t i = 0; i <= PERMITS; i++) {
        hold = request_for(names[0], permit);
        assert_int_equal(call(file_take, store, &hold), i < PERMITS ? ONELOCK_OK : ONELOCK_BUSY);
    }
    hold = request_for(names[1], permit);
    assert_int_equal(call(file_take, store, &hold), ONELOCK_OK);
    file_driver.close(store);
}

/* Otherwise a release that was frozen before the truncation would subtract from the new count. */
static void a_truncated_table_repeats_no_generation(void **state)
{
    (void)state;
    driver_request holds[PERMITS];
    count_reading counts[2];
    file_store *store = open_handle("truncated");
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        hold_permits(store, holds, PERMITS);
        counts[i] = count_of_pool(store);
        REQUIRE(counts[i].is_valid && truncate(store->table.path.text, 0) == 0);
    }
    assert_int_not_equal(counts[0].generation, counts[1].generation);
    file_driver.close(store);
}

static void a_proxy_makes_the_count_invalid(void **state)
{
    (void)state;
    driver_request holds[PERMITS];
    file_store *store = open_handle("proxy");
    for (size_t i = 0; i < COUNT_OF(holds); i++) {
        holds[i] = request_for("pool", shared);
        assert_int_equal(call(file_take, store, &holds[i]), ONELOCK_OK);
    }
    queue queue = queue_for(store, "pool");
    assert_true(entry_count_read(&queue, shared, 0).is_valid);
    entry proxy;
    new_entry content = {holds, store->identity, .expires = test_time + LEASE};
    assert_int_equal(entry_add_proxy(&queue, &content, &proxy), ONELOCK_OK);
    assert_false(entry_count_read(&queue, shared, 0).is_valid);
    entry_count_recount(&queue, shared);
    assert_false(entry_count_read(&queue, shared, 0).is_valid);
    file_driver.close(store);
}

static atomic_int held_permits;
static atomic_bool has_failed;

/* Together, the threads want more permits than there are. */
static void *replace_permits(void *store)
{
    static atomic_uint started;
    random_state random = random_from_seed(seed + ++started);
    yields = &random;
    driver_request holds[PERMITS / 2] = {0};
    for (int step = 0; step < THREAD_STEPS; step++) {
        driver_request *hold = &holds[random_index(&random, COUNT_OF(holds))];
        if (hold->token) {
            held_permits--;
            has_failed |= call(file_release, store, hold) != ONELOCK_OK;
        }
        *hold = request_for("pool", permit);
        if (call(file_take, store, hold) == ONELOCK_OK && ++held_permits > PERMITS) {
            has_failed = true;
        }
        if (random_index(&random, 64) == 0) {
            draw_old_ticket(store);
        }
    }
    yields = NULL;
    return NULL;
}

static void concurrent_tries_never_get_more_than_all_permits(void **state)
{
    (void)state;
    file_store *stores[HANDLES];
    pthread_t threads[HANDLES];
    for (size_t i = 0; i < HANDLES; i++) {
        stores[i] = open_handle("threads");
        REQUIRE(pthread_create(&threads[i], NULL, replace_permits, stores[i]) == 0);
    }
    for (size_t i = 0; i < HANDLES; i++) {
        pthread_join(threads[i], NULL);
    }
    assert_false(has_failed);
    while (try_permit(stores[0]) == ONELOCK_OK && held_permits <= PERMITS) {
        held_permits++;
    }
    assert_int_equal(held_permits, PERMITS);
    for (size_t i = 0; i < HANDLES; i++) {
        file_driver.close(stores[i]);
    }
}

int main(int argc, char **argv)
{
    seed = argc > 1 ? strtoull(argv[1], NULL, 10) : seed;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_entry_that_was_not_counted_is_not_subtracted),
        cmocka_unit_test(a_recount_includes_an_entry_that_has_no_ticket_yet),
        cmocka_unit_test(a_recount_that_was_interrupted_is_finished_by_the_next_grant),
        cmocka_unit_test(a_recount_finds_an_entry_in_another_mode),
        cmocka_unit_test(a_woken_waiter_that_leaves_wakes_the_next),
        cmocka_unit_test(a_cached_refusal_ends_when_any_hold_expires_or_is_detached),
        cmocka_unit_test(a_refusal_is_not_kept_for_a_new_table),
        cmocka_unit_test(a_cached_refusal_is_not_used_for_a_similar_name),
        cmocka_unit_test(a_truncated_table_repeats_no_generation),
        cmocka_unit_test(a_proxy_makes_the_count_invalid),
        cmocka_unit_test(concurrent_tries_never_get_more_than_all_permits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
