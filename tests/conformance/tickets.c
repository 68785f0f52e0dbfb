/* Holds that last past their release: tickets and minimum holds. */
#include "harness/runner.h"

#include <onelock/ticket.h>

enum {
    HOUR_MS = 3600000
};

static onelock_store *open_with_tickets(const char *options)
{
    onelock_store *store = open_store(options);
    if (!(onelock_store_features(store) & ONELOCK_TICKETS)) {
        skip();
    }
    return store;
}

static text ticket_of(onelock_lock *lock, int64_t for_ms)
{
    char *made;
    EXPECT(ONELOCK_OK, onelock_detach(lock, for_ms, &made, &error));
    text ticket;
    format_text(&ticket, "%s", made);
    free(made);
    return ticket;
}

CASE(a_ticket_outlasts_its_handle_and_its_lease, SHARED)
{
    onelock_store *first = open_with_tickets(SHORT_TTL);
    onelock_store *store = open_store(SHORT_TTL);
    onelock_lock *lock = hold_with(first, "key", ONELOCK_OPTIONS(.label = "deploy"));
    uint64_t token = onelock_token(lock);
    text ticket = ticket_of(lock, HOUR_MS);
    close_store(first);
    THROUGHOUT(SHORT_TTL_MS + the_backend->granularity_ms + 200, probe(store, "key") == ONELOCK_BUSY);
    onelock_info info = inspect(store, "key");
    assert_int_equal(info.token, token);
    assert_int_equal(info.pid, 0);
    assert_in_range(info.remaining_ms, HOUR_MS - 60000, HOUR_MS + 3000);
    EXPECT(ONELOCK_OK, onelock_ticket_release(store, ticket.bytes, &error));
    lock = hold(store, "key");
    assert_true(onelock_token(lock) > token);
    release(lock);
}

CASE(a_ticket_acts_on_its_own_hold_and_no_other, 0)
{
    onelock_store *store = open_with_tickets("");
    onelock_store *contender = open_contender(store);
    text first = ticket_of(hold(store, "key"), HOUR_MS);
    assert_int_equal(probe(store, "key"), ONELOCK_BUSY);
    EXPECT(ONELOCK_OK, onelock_ticket_release(contender, first.bytes, &error));
    onelock_lock *lock = hold(store, "key");
    EXPECT(ONELOCK_LOST, onelock_ticket_release(contender, first.bytes, &error));
    text second = ticket_of(lock, HOUR_MS);
    EXPECT(ONELOCK_LOST, onelock_ticket_extend(contender, first.bytes, 1, &error));
    EXPECT(ONELOCK_LOST, onelock_ticket_release(contender, first.bytes, &error));
    assert_int_equal(probe(contender, "key"), ONELOCK_BUSY);
    EXPECT(ONELOCK_OK, onelock_break(contender, "key", 0, NULL, &error));
    EXPECT(ONELOCK_LOST, onelock_ticket_extend(contender, second.bytes, HOUR_MS, &error));
    assert_int_equal(probe(contender, "key"), ONELOCK_OK);
}

CASE(an_extension_sets_the_end_and_cannot_bring_a_hold_back, 0)
{
    static outcome wait;
    onelock_store *store = open_with_tickets("");
    text ticket = ticket_of(hold(store, "key"), 60000);
    EXPECT(ONELOCK_OK, onelock_ticket_extend(store, ticket.bytes, HOUR_MS, &error));
    assert_in_range(inspect(store, "key").remaining_ms, HOUR_MS - 60000, HOUR_MS + 3000);
    start_wait(open_contender(store), "key", &wait);
    int64_t began = now_ms();
    EXPECT(ONELOCK_OK, onelock_ticket_extend(store, ticket.bytes, 300, &error));
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    assert_true(now_ms() - began >= 299);
    release(wait.lock);
    EXPECT(ONELOCK_LOST, onelock_ticket_extend(store, ticket.bytes, HOUR_MS, &error));
    assert_int_equal(probe(store, "key"), ONELOCK_OK);
}

CASE(a_holder_that_waited_becomes_a_ticket_and_its_release_lets_the_waiter_in, 0)
{
    static outcome waits[2];
    onelock_store *store = open_with_tickets("");
    onelock_lock *lock = hold(store, "key");
    start_wait(open_contender(store), "key", &waits[0]);
    await_waiters(store, "key", 1);
    release(lock);
    EXPECT(ONELOCK_OK, await_outcome(&waits[0]));
    text ticket = ticket_of(waits[0].lock, HOUR_MS);
    assert_int_equal(inspect(store, "key").waiters, 0);
    start_wait(store, "key", &waits[1]);
    await_waiters(store, "key", 1);
    EXPECT(ONELOCK_OK, onelock_ticket_release(store, ticket.bytes, &error));
    EXPECT(ONELOCK_OK, await_outcome(&waits[1]));
    release(waits[1].lock);
}

CASE(a_ticket_has_all_of_its_keys_whatever_their_bytes, 0)
{
    onelock_store *store = open_with_tickets("prefix=p:");
    const char *keys[] = {"b_1 'x'\n", "\xff{a}", "b_1 'x'\n", TEXT("%0300d", 7)};
    onelock_lock *lock;
    EXPECT(ONELOCK_OK, onelock_acquire_all(store, keys, COUNT_OF(keys), NULL, &lock, &error));
    text ticket = ticket_of(lock, HOUR_MS);
    assert_int_equal(strspn(ticket.bytes, "abcdefghijklmnopqrstuvwxyz0123456789_"), strlen(ticket.bytes));
    release(hold(store, "other"));
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        assert_int_equal(probe(store, keys[i]), ONELOCK_BUSY);
    }
    EXPECT(ONELOCK_OK, onelock_ticket_extend(store, ticket.bytes, HOUR_MS, &error));
    EXPECT(ONELOCK_OK, onelock_break(store, keys[0], 0, NULL, &error));
    EXPECT(ONELOCK_LOST, onelock_ticket_release(store, ticket.bytes, &error));
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        assert_int_equal(probe(store, keys[i]), ONELOCK_OK);
    }
}

CASE(a_ticket_can_have_a_permit, SHARED_LOCKS)
{
    onelock_store *store = open_with_tickets("");
    const onelock_options *permit = ONELOCK_OPTIONS(.permits = 2);
    text ticket = ticket_of(hold_with(store, "key", permit), 60000);
    onelock_lock *second = hold_with(store, "key", permit);
    EXPECT(ONELOCK_OK, onelock_ticket_extend(store, ticket.bytes, HOUR_MS, &error));
    onelock_lock *third;
    EXPECT(ONELOCK_BUSY, onelock_acquire(store, "key", permit, &third, &error));
    release(second);
    assert_in_range(inspect(store, "key").remaining_ms, HOUR_MS - 60000, HOUR_MS);
    assert_int_equal(probe(store, "key"), ONELOCK_BUSY);
    EXPECT(ONELOCK_OK, onelock_ticket_release(store, ticket.bytes, &error));
    assert_int_equal(probe(store, "key"), ONELOCK_OK);
}

CASE(a_hold_that_is_lost_or_entered_twice_gives_no_ticket, 0)
{
    onelock_store *store = open_store("ttl=1h");
    char *ticket;
    onelock_lock *lock = hold(store, "key");
    if (!(onelock_store_features(store) & ONELOCK_TICKETS)) {
        EXPECT(ONELOCK_UNSUPPORTED, onelock_detach(lock, HOUR_MS, &ticket, &error));
    } else {
        onelock_lock *inner = hold_with(store, "key", ONELOCK_OPTIONS(.reentrant = true));
        EXPECT(ONELOCK_INVALID, onelock_detach(inner, HOUR_MS, &ticket, &error));
        assert_true(onelock_held(lock));
        EXPECT(ONELOCK_OK, onelock_break(open_contender(store), "key", 0, NULL, &error));
        EXPECT(ONELOCK_LOST, onelock_detach(lock, HOUR_MS, &ticket, &error));
        EXPECT(ONELOCK_INVALID, onelock_detach(hold(store, "key"), 0, &ticket, &error));
    }
    assert_null(ticket);
    assert_int_equal(probe(store, "key"), ONELOCK_OK);
}

CASE(a_renewal_that_arrives_late_does_not_shorten_a_ticket, NETWORKED | OUTLIVES_CONNECTION)
{
    onelock_store *store = open_with_tickets("");
    relay *relay;
    onelock_lock *lock = hold(open_relayed("timeout=500ms", &relay), "key");
    EXPECT(ONELOCK_OK, onelock_renew(lock, &error));
    relay_hold_back_all(relay);
    EXPECT(ONELOCK_UNAVAILABLE, onelock_renew(lock, &error));
    EVENTUALLY(onelock_renew(lock, NULL) == ONELOCK_OK);
    text ticket = ticket_of(lock, HOUR_MS);
    relay_deliver(relay);
    THROUGHOUT(200, inspect(store, "key").remaining_ms > HOUR_MS - 60000);
    EXPECT(ONELOCK_OK, onelock_ticket_release(store, ticket.bytes, &error));
}

CASE(a_detach_whose_reply_is_lost_is_repeated, NETWORKED | OUTLIVES_CONNECTION)
{
    onelock_store *store = open_with_tickets("");
    relay *relay;
    onelock_store *relayed = open_relayed("", &relay);
    EXPECT(ONELOCK_OK, onelock_ticket_release(store, ticket_of(hold(relayed, "key"), HOUR_MS).bytes, &error));
    onelock_lock *lock = hold(relayed, "the-key");
    relay_drop_reply_to(relay, encoded_key("the-key").bytes);
    text ticket = ticket_of(lock, HOUR_MS);
    assert_int_equal(relay_caught(relay), 1);
    assert_true(inspect(store, "the-key").remaining_ms > HOUR_MS - 60000);
    EXPECT(ONELOCK_OK, onelock_ticket_release(store, ticket.bytes, &error));
}

CASE(a_release_whose_reply_is_lost_still_frees_the_later_keys, NETWORKED | OUTLIVES_CONNECTION)
{
    onelock_store *store = open_with_tickets("");
    relay *relay;
    onelock_store *relayed = open_relayed("", &relay);
    EXPECT(ONELOCK_OK, onelock_ticket_release(relayed, ticket_of(hold(store, "key"), HOUR_MS).bytes, &error));
    const char *keys[] = {"first-key", "second-key"};
    onelock_lock *lock;
    EXPECT(ONELOCK_OK, onelock_acquire_all(store, keys, 2, NULL, &lock, &error));
    text ticket = ticket_of(lock, HOUR_MS);
    relay_drop_reply_to(relay, encoded_key(keys[0]).bytes);
    assert_int_not_equal(onelock_ticket_release(relayed, ticket.bytes, NULL), ONELOCK_LOST);
    assert_int_equal(relay_caught(relay), 1);
    assert_int_equal(probe(store, keys[0]), ONELOCK_OK);
    assert_int_equal(probe(store, keys[1]), ONELOCK_OK);
}

CASE(a_ticket_releases_keys_that_are_held_in_different_modes, SHARED_LOCKS)
{
    onelock_store *store = open_with_tickets("");
    onelock_lock *outer = hold(store, "a");
    onelock_lock *inner;
    EXPECT(ONELOCK_OK,
           onelock_acquire_all(store, (const char *[]){"a", "b"}, 2,
                               ONELOCK_OPTIONS(.shared = true, .reentrant = true), &inner, &error));
    release(outer);
    EXPECT(ONELOCK_OK, onelock_ticket_release(store, ticket_of(inner, HOUR_MS).bytes, &error));
    assert_int_equal(probe(store, "a"), ONELOCK_OK);
    assert_int_equal(probe(store, "b"), ONELOCK_OK);
}

CASE(a_minimum_hold_does_not_outlast_the_limit_of_a_lock_that_it_entered, 0)
{
    onelock_store *store = open_store("");
    onelock_lock *inner = hold_with(store, "key", ONELOCK_OPTIONS(.min_hold_ms = HOUR_MS));
    onelock_lock *limited = hold_with(store, "key", ONELOCK_OPTIONS(.reentrant = true, .max_hold_ms = 100));
    release(hold_when_free(open_contender(store), "key"));
    EXPECT(ONELOCK_LOST, onelock_release(limited, &error));
    EXPECT(ONELOCK_LOST, onelock_release(inner, &error));
}

CASE(a_minimum_hold_keeps_the_key_from_everyone_after_the_release, 0)
{
    onelock_store *store = open_store("");
    int64_t began = now_ms();
    release(hold_with(store, "long", ONELOCK_OPTIONS(.min_hold_ms = HOUR_MS)));
    onelock_lock *lock;
    EXPECT(ONELOCK_BUSY, onelock_acquire(store, "long", ONELOCK_OPTIONS(.reentrant = true), &lock, &error));
    onelock_store *contender = open_contender(store);
    assert_int_equal(probe(contender, "long"), ONELOCK_BUSY);

    release(hold_with(store, "short", ONELOCK_OPTIONS(.min_hold_ms = 400)));
    release(hold_when_free(contender, "short"));
    assert_true(now_ms() - began >= 399);
    EXPECT(ONELOCK_OK, onelock_break(contender, "long", 0, NULL, &error));
    release(hold_when_free(store, "long"));
}

CASE(a_minimum_hold_that_has_passed_changes_nothing, 0)
{
    onelock_store *store = open_store("");
    onelock_lock *lock = hold_with(store, "key", ONELOCK_OPTIONS(.min_hold_ms = 1));
    THROUGHOUT(5, onelock_held(lock));
    release(lock);
    assert_int_equal(probe(open_contender(store), "key"), ONELOCK_OK);
    EXPECT(ONELOCK_INVALID,
           onelock_acquire(store, "key", ONELOCK_OPTIONS(.max_hold_ms = 1, .min_hold_ms = 2), &lock, &error));
}

CASE(a_minimum_hold_outlasts_the_handle_where_tickets_do, SHARED)
{
    onelock_store *first = open_store("");
    onelock_store *store = open_store("");
    release(hold_with(first, "released", ONELOCK_OPTIONS(.min_hold_ms = HOUR_MS)));
    onelock_lock *lock = hold_with(first, "closed", ONELOCK_OPTIONS(.min_hold_ms = HOUR_MS));
    close_store(first);
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
    for (size_t i = 0; i < 2; i++) {
        bool broken;
        EXPECT(ONELOCK_OK, onelock_break(store, i ? "closed" : "released", 0, &broken, &error));
        assert_int_equal(broken, !!(onelock_store_features(store) & ONELOCK_TICKETS));
    }
}
