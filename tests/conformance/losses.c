/* No hold ends without its holder being told, and told why. */
#include "harness/runner.h"

static void never_runs(const onelock_lock *lock, void *ran)
{
    (void)lock;
    *(bool *)ran = true;
}

static void check_reentry_after_loss(onelock_store *store, bool shared)
{
    const onelock_options *again =
        ONELOCK_OPTIONS(.wait_ms = TEST_TIMEOUT_MS, .reentrant = true, .shared = shared);
    onelock_lock *outer = hold_with(store, "key", ONELOCK_OPTIONS(.max_hold_ms = 1, .shared = shared));
    EVENTUALLY(onelock_check(outer, NULL) == ONELOCK_LOST);
    onelock_lock *inner;
    onelock_error why;
    assert_int_equal(onelock_acquire(store, "key", again, &inner, &why), ONELOCK_LOST);
    assert_null(inner);
    assert_contains(why.message, "max_hold ran out");

    /* These two promise that "lost" means that the work ran. */
    bool ran = false;
    EXPECT(ONELOCK_UNAVAILABLE, onelock_with_lock(store, "key", again, never_runs, &ran, &error));
    ONELOCK_SCOPE (scoped, store, "key", again, &why) {
        ran = true;
    }
    REQUIRE(!ran && why.status == ONELOCK_UNAVAILABLE);

    release(hold_with(store, "key",
                      ONELOCK_OPTIONS(.wait_ms = TEST_TIMEOUT_MS, .owner = "other", .reentrant = true)));
    EXPECT(ONELOCK_LOST, onelock_release(outer, &error));
    release(hold_with(store, "key", again));
}

CASE(a_lost_hold_cannot_be_entered_again_until_it_is_released, 0)
{
    onelock_store *store = open_store("");
    check_reentry_after_loss(store, false);
    if (the_backend->abilities & SHARED_LOCKS) {
        check_reentry_after_loss(store, true);
    }
}

CASE(a_shared_hold_outlives_the_failed_release_of_another, NETWORKED | SHARED_LOCKS)
{
    static outcome tries[2];
    relay *relay;
    onelock_store *store = open_relayed("timeout=1s", &relay);
    release(hold_when_free(store, "warm"));
    /* The second try's wait is over while the first is still asking. */
    relay_hold_back(relay, encoded_key("key").bytes);
    start_acquire(store, "key", ONELOCK_OPTIONS(.shared = true), &tries[0]);
    EVENTUALLY(relay_caught(relay) == 1);
    start_acquire(store, "key", ONELOCK_OPTIONS(.shared = true), &tries[1]);
    relay_deliver(relay);
    EXPECT(ONELOCK_OK, await_outcome(&tries[0]));
    EXPECT(ONELOCK_OK, await_outcome(&tries[1]));

    relay_set(relay, RELAY_CUT);
    EXPECT(ONELOCK_UNAVAILABLE, onelock_release(tries[0].lock, &error));
    relay_set(relay, RELAY_FORWARD);
    onelock_store *contender = open_store("");
    EVENTUALLY(inspect(contender, "key").holders <= 1);
    EXPECT(ONELOCK_OK, onelock_renew(tries[1].lock, &error));
    assert_true(onelock_held(tries[1].lock));
    EXPECT(ONELOCK_BUSY, probe(contender, "key"));
    release(tries[1].lock);
}

CASE(a_renewal_on_request_finds_out_about_a_break, 0)
{
    onelock_store *store = open_store("ttl=20s");
    onelock_lock *lock = hold(store, "key");
    EXPECT(ONELOCK_OK, onelock_renew(lock, &error));
    EXPECT(ONELOCK_OK, onelock_check(lock, &error));
    EXPECT(ONELOCK_OK, onelock_break(open_contender(store), "key", 0, NULL, &error));
    /* A native SQL lock's connection takes a moment to end. */
    EVENTUALLY(onelock_renew(lock, NULL) == ONELOCK_LOST);
    EXPECT(ONELOCK_LOST, onelock_check(lock, &error));
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
    EXPECT(ONELOCK_INVALID, onelock_renew(NULL, &error));
}

CASE(a_lease_that_runs_out_names_the_failure_of_its_renewal, NETWORKED | OUTLIVES_CONNECTION)
{
    relay *relay;
    onelock_store *store = open_relayed(SHORT_TTL, &relay);
    onelock_lock *lock = hold_when_free(store, "key");
    relay_set(relay, RELAY_CUT);
    onelock_error why;
    EVENTUALLY(onelock_check(lock, &why) != ONELOCK_OK);
    assert_contains(why.message, onelock_store_name(store));
    EVENTUALLY(!onelock_held(lock));
    assert_int_equal(onelock_release(lock, &why), ONELOCK_LOST);
    assert_contains(why.message, TEXT("before it could be renewed: %s: ", onelock_store_name(store)));
    relay_set(relay, RELAY_FORWARD);
    release(hold_when_free(open_store(""), "key"));
}
