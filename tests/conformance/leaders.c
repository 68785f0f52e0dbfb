/* Campaigning for a key, and watching who leads. */
#include "harness/runner.h"

#include <onelock/leader.h>

typedef struct candidate {
    onelock_store *store;
    onelock_canceller *canceller;
    pthread_t thread;
    _Atomic uint64_t token; /* while it leads */
    atomic_int terms;
    _Atomic onelock_status deposed_by;
    const onelock_lock *lock;
    bool held_when_deposed;
    onelock_status result;
} candidate;

static void on_elected(const onelock_lock *lock, void *data)
{
    candidate *candidate = data;
    candidate->lock = lock;
    candidate->token = onelock_token(lock);
    candidate->terms++;
}

static void on_deposed(const onelock_error *why, void *data)
{
    candidate *candidate = data;
    candidate->held_when_deposed = onelock_held(candidate->lock);
    candidate->deposed_by = why->status;
    candidate->token = 0;
}

static void *campaign(void *data)
{
    candidate *candidate = data;
    const onelock_campaign_options *options =
        ONELOCK_CAMPAIGN_OPTIONS(.canceller = candidate->canceller, .on_elected = on_elected,
                                 .on_deposed = on_deposed, .data = candidate);
    candidate->result = onelock_campaign(candidate->store, "leader", options, NULL);
    return NULL;
}

static void start(candidate *candidate, onelock_store *store, void *(*run)(void *))
{
    candidate->store = store;
    EXPECT(ONELOCK_OK, onelock_canceller_new(&candidate->canceller, &error));
    REQUIRE(pthread_create(&candidate->thread, NULL, run, candidate) == 0);
}

static void await_end(candidate *candidate)
{
    pthread_join(candidate->thread, NULL);
    onelock_canceller_free(candidate->canceller);
    assert_int_equal(candidate->result, ONELOCK_CANCELLED);
}

CASE(a_leader_that_loses_is_told_and_campaigns_again, 0)
{
    static candidate first;
    static candidate second;
    start(&first, open_store("ttl=3s"), campaign);
    EVENTUALLY(first.token);
    uint64_t first_token = first.token;
    start(&second, open_contender(first.store), campaign);
    await_waiters(second.store, "leader", 1);
    EXPECT(ONELOCK_OK, onelock_break(second.store, "leader", 0, NULL, &error));
    EVENTUALLY(first.deposed_by == ONELOCK_LOST && (second.token || first.terms == 2));

    /* Where waiters have no order, the first may have been elected again. */
    candidate *leader = second.token ? &second : &first;
    candidate *follower = second.token ? &first : &second;
    uint64_t second_token = leader->token;
    onelock_cancel(leader->canceller);
    await_end(leader);
    assert_true(leader->deposed_by == ONELOCK_CANCELLED && leader->held_when_deposed);
    EVENTUALLY(follower->token);
    assert_true(first_token < second_token && second_token < follower->token);
    close_store(follower->store);
    await_end(follower);
    assert_int_equal(follower->token, 0);
}

static void count_change(const onelock_info *leader, void *data)
{
    candidate *watcher = data;
    watcher->token = leader->held;
    watcher->terms++;
}

static void *watch(void *data)
{
    candidate *watcher = data;
    watcher->result =
        onelock_watch_leader(watcher->store, "leader", 10, watcher->canceller, count_change, watcher, NULL);
    return NULL;
}

CASE(a_watcher_is_told_of_each_change_of_leader, 0)
{
    static candidate watcher;
    onelock_store *store = open_store("");
    start(&watcher, open_contender(store), watch);
    EVENTUALLY(watcher.terms == 1);
    onelock_lock *lock = hold(store, "leader");
    EVENTUALLY(watcher.terms == 2);
    THROUGHOUT(100, watcher.terms == 2 && watcher.token);
    release(lock);
    EVENTUALLY(watcher.terms == 3 && !watcher.token);
    onelock_cancel(watcher.canceller);
    await_end(&watcher);
}
