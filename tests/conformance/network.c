/* Connections that are cut, stalled or lossy, and servers that restart. */
#include "harness/runner.h"

CASE(a_short_cut_loses_nothing_and_a_long_one_is_told, NETWORKED | OUTLIVES_CONNECTION)
{
    relay *relay;
    onelock_store *store = open_relayed("ttl=3s", &relay);
    onelock_lock *lock = hold(store, "key");
    relay_set(relay, RELAY_CUT);
    THROUGHOUT(900, onelock_held(lock));
    relay_set(relay, RELAY_FORWARD);
    THROUGHOUT(3000, onelock_held(lock));

    relay_set(relay, RELAY_CUT);
    onelock_lock *contenders = hold_when_free(open_store(""), "key");
    assert_false(onelock_held(lock));
    relay_set(relay, RELAY_FORWARD);
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
    release(contenders);

    lock = hold_when_free(store, "key");
    THROUGHOUT(3500, onelock_held(lock));
    release(lock);
}

CASE(a_stalled_holder_gives_up_before_its_contender_gets_in, NETWORKED)
{
    static outcome loss;
    relay *relay;
    onelock_store *store = open_relayed(SHORT_TTL "&timeout=1m", &relay);
    onelock_lock *lock =
        hold_with(store, "key", ONELOCK_OPTIONS(.on_lost = record_outcome, .on_lost_data = &loss));
    relay_set(relay, RELAY_STALL);
    onelock_store *contender = open_store("");
    onelock_lock *contenders = hold_when_free(contender, "key");
    assert_false(onelock_held(lock));
    EXPECT(ONELOCK_LOST, await_outcome(&loss));
    relay_set(relay, RELAY_FORWARD);
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
    EXPECT(ONELOCK_BUSY, probe(store, "key"));
    release(contenders);
}

/* The server must have what the requests need, so that the one that is caught is one that it acts on. */
static onelock_store *open_warm(const char *options, relay **relay)
{
    onelock_store *store = open_relayed(options, relay);
    release(hold_when_free(store, "warm"));
    return store;
}

CASE(a_dropped_reply_is_never_busy_on_its_own_attempt, NETWORKED)
{
    relay *relay;
    onelock_store *store = open_warm("ttl=1h", &relay);
    relay_drop_reply_to(relay, encoded_key("invoice").bytes);
    onelock_lock *lock = hold(store, "invoice");
    assert_int_equal(relay_caught(relay), 1);
    EXPECT(ONELOCK_BUSY, probe(open_store(""), "invoice"));
    release(lock);
}

CASE(an_abandoned_attempt_is_cleaned_up, NETWORKED)
{
    static outcome attempt;
    relay *relay;
    onelock_store *store = open_warm("ttl=1h", &relay);
    onelock_canceller *canceller;
    EXPECT(ONELOCK_OK, onelock_canceller_new(&canceller, &error));
    relay_hold_back(relay, encoded_key("invoice").bytes);
    start_acquire(store, "invoice", ONELOCK_OPTIONS(.canceller = canceller), &attempt);
    EVENTUALLY(relay_caught(relay) == 1);
    onelock_cancel(canceller);
    onelock_canceller_free(canceller);
    EXPECT(ONELOCK_CANCELLED, await_outcome(&attempt));
    relay_deliver(relay);
    release(hold_when_free(store, "invoice"));
}

CASE(a_repeated_release_spares_the_next_hold, NETWORKED)
{
    relay *relay;
    onelock_store *store = open_warm("ttl=1h&timeout=500ms", &relay);
    onelock_store *contender = open_store("");
    onelock_lock *lock = hold(store, "invoice");
    relay_drop_reply_to(relay, encoded_key("invoice").bytes);
    assert_int_not_equal(onelock_release(lock, NULL), ONELOCK_LOST);
    lock = hold_when_free(store, "invoice");

    relay_hold_back(relay, encoded_key("invoice").bytes);
    EXPECT(ONELOCK_UNAVAILABLE, onelock_release(lock, &error));
    assert_int_equal(relay_caught(relay), 2);
    lock = hold_when_free(store, "invoice");
    relay_deliver(relay);
    THROUGHOUT(200, probe(contender, "invoice") == ONELOCK_BUSY);
    release(lock);
}

CASE(a_wait_rides_out_an_outage, NETWORKED)
{
    static outcome wait;
    relay *relay;
    onelock_store *store = open_relayed("", &relay);
    onelock_store *contender = open_store("");
    onelock_lock *lock = hold(contender, "key");
    start_wait(store, "key", &wait);
    await_waiters(contender, "key", 1);
    relay_set(relay, RELAY_CUT);
    release(lock);
    THROUGHOUT(300, wait.calls == 0);
    relay_set(relay, RELAY_FORWARD);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    release(wait.lock);
}

static bool ends_unavailable_in_time(size_t index, void *store)
{
    enum {
        TIMEOUT_MS = 300,
        SCHEDULING_MS = 1500
    };
    int64_t wait_ms = 100 * (int64_t)index;
    int64_t began = now_ms();
    onelock_lock *lock;
    onelock_error error;
    return onelock_acquire(store, "key", ONELOCK_OPTIONS(.wait_ms = wait_ms), &lock, &error) ==
               ONELOCK_UNAVAILABLE &&
           strstr(error.message, "127.0.0.1") && now_ms() - began >= wait_ms &&
           now_ms() - began < wait_ms + TIMEOUT_MS + SCHEDULING_MS;
}

CASE(a_store_that_stays_away_is_unavailable_not_busy, NETWORKED)
{
    onelock_lock *lock = hold(open_store(""), "key");
    for (relay_mode mode = RELAY_CUT; mode <= RELAY_STALL; mode++) {
        relay *relay;
        onelock_store *store = open_relayed(SHORT_TTL "&timeout=300ms", &relay);
        EVENTUALLY(probe(store, "key") == ONELOCK_BUSY);
        relay_set(relay, mode);
        on_threads(4, ends_unavailable_in_time, store);
        onelock_report *report;
        EXPECT(ONELOCK_UNAVAILABLE, onelock_inspect(store, "key", &report, &error));
        EXPECT(ONELOCK_UNAVAILABLE, onelock_break(store, "key", 0, NULL, &error));
        close_store(store);
    }
    release(lock);
}

CASE(a_release_that_the_store_missed_is_made_later, NETWORKED | OUTLIVES_CONNECTION)
{
    relay *relay;
    onelock_store *store = open_relayed("ttl=1h", &relay);
    onelock_lock *lock = hold(store, "key");
    relay_set(relay, RELAY_CUT);
    EXPECT(ONELOCK_UNAVAILABLE, onelock_release(lock, &error));
    relay_set(relay, RELAY_FORWARD);
    release(hold_when_free(open_store(""), "key"));
}

CASE(a_restart_that_keeps_the_data_keeps_the_hold, NETWORKED | OUTLIVES_CONNECTION)
{
    static outcome wait;
    onelock_store *store = open_store("ttl=1m");
    onelock_lock *lock = hold(store, "key");
    start_wait(open_store("ttl=1m"), "key", &wait);
    await_waiters(store, "key", 1);
    the_backend->restart(true);
    EXPECT(ONELOCK_BUSY, probe(open_store(""), "key"));
    uint64_t token = onelock_token(lock);
    release(lock);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    assert_true(onelock_token(wait.lock) > token);
    release(wait.lock);
}

CASE(a_request_that_arrives_after_its_release_holds_nothing, NETWORKED)
{
    relay *relay;
    onelock_store *store = open_warm("ttl=1h&timeout=300ms", &relay);
    relay_hold_back(relay, encoded_key("invoice").bytes);
    release(hold_when_free(store, "invoice"));
    assert_int_equal(relay_caught(relay), 1);
    relay_deliver(relay);
    THROUGHOUT(200, !inspect(store, "invoice").held);
}

CASE(a_close_does_not_wait_for_a_silent_store, NETWORKED)
{
    static outcome wait;
    relay *relay;
    onelock_store *store = open_warm(SHORT_TTL "&timeout=1h", &relay);
    relay_hold_back(relay, encoded_key("invoice").bytes);
    start_wait(store, "invoice", &wait);
    EVENTUALLY(relay_caught(relay) == 1);
    size_t threads = count_threads();
    close_store(store);
    assert_int_equal(wait.calls, 1);
    relay_set(relay, RELAY_CUT);
    EVENTUALLY(count_threads() < threads);
}

typedef struct closing {
    onelock_store *store;
    relay *relay;
} closing;

static bool inspect_or_close(size_t index, void *data)
{
    const closing *scenario = data;
    onelock_report *report;
    if (index == 0) {
        return onelock_inspect(scenario->store, "invoice", &report, NULL) == ONELOCK_UNAVAILABLE;
    }
    EVENTUALLY(relay_caught(scenario->relay) == 1);
    close_store(scenario->store);
    return true;
}

CASE(a_close_spares_a_call_that_is_under_way, NETWORKED)
{
    closing scenario;
    scenario.store = open_warm("timeout=300ms", &scenario.relay);
    relay_hold_back(scenario.relay, encoded_key("invoice").bytes);
    on_threads(2, inspect_or_close, &scenario);
}

CASE(a_waiter_whose_connections_were_all_cut_is_still_woken, NETWORKED)
{
    static outcome wait;
    relay *relay;
    onelock_store *store = open_relayed("ttl=1h", &relay);
    onelock_store *contender = open_store("ttl=1h");
    onelock_lock *lock = hold(contender, "key");
    start_wait(store, "key", &wait);
    await_waiters(contender, "key", 1);
    relay_set(relay, RELAY_CUT);
    relay_set(relay, RELAY_FORWARD);
    THROUGHOUT(300, wait.calls == 0);
    release(lock);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    release(wait.lock);
}

static child_client *start_with_clock(const char *options, int days_ahead)
{
    child_client *started = child_start(options);
    EXPECT(ONELOCK_OK, child_call(started, TEXT("reopen clock %d", days_ahead * 86400)));
    return started;
}

CASE(clients_with_wrong_clocks_move_no_lease_token_or_result, NETWORKED)
{
    onelock_store *store = open_store("");
    child_client *ahead = start_with_clock(SHORT_TTL, 1);
    child_client *behind = start_with_clock("", -1);
    EXPECT(ONELOCK_OK, child_call(behind, "acquire key 0"));
    EXPECT(ONELOCK_BUSY, child_call(ahead, "acquire key 100"));
    EXPECT(ONELOCK_OK, child_call(behind, "release"));

    /* The child client answers when its work begins, with a token, and again when the call ends. */
    EXPECT(ONELOCK_OK, child_call(behind, "once kept 600000"));
    EXPECT(ONELOCK_OK, child_call(behind, "finish"));
    EXPECT(ONELOCK_OK, child_call(ahead, "once kept 0"));
    assert_int_equal(ahead->token, 0);
    EXPECT(ONELOCK_OK, child_call(ahead, "once brief 100"));
    EXPECT(ONELOCK_OK, child_call(ahead, "finish"));
    EVENTUALLY(child_call(behind, "once brief 0") == ONELOCK_OK && behind->token != 0);
    EXPECT(ONELOCK_OK, child_call(behind, "finish"));
    EXPECT(ONELOCK_OK, onelock_forget(store, "kept", NULL, &error));
    EXPECT(ONELOCK_OK, onelock_forget(store, "brief", NULL, &error));

    EXPECT(ONELOCK_OK, child_call(ahead, "acquire key 0"));
    child_kill(ahead);
    EXPECT(ONELOCK_OK, child_call(behind, TEXT("acquire key %d", TEST_TIMEOUT_MS)));
    assert_true(behind->token > ahead->token);
    EXPECT(ONELOCK_OK, child_call(behind, "release"));
}
