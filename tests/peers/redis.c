/* What only the peers on Redis do. */
#include "peers/locks.h"

/* Half of the time between a waiter's polls at another client's lock. */
enum {
    BEFORE_NEXT_POLL_MS = 50
};

/* Makes the peer release just after the waiter has polled. A busy machine can only make this false. */
static bool is_granted_between_polls(const peer *peer, onelock_store *store, relay *relay, const char *key)
{
    static outcome wait;
    expect_reply(peer, "lock", key, "held");
    start_wait(store, key, &wait);
    THROUGHOUT(250, wait.calls == 0);
    int64_t before_poll = now_ms();
    size_t requests = relay_requests(relay);
    for (int64_t now = before_poll; relay_requests(relay) == requests; now = now_ms()) {
        REQUIRE(wait.calls == 0);
        before_poll = now;
        usleep(1000);
    }
    /* That poll must not be the one that finds the key free. */
    THROUGHOUT(10, wait.calls == 0);
    expect_reply(peer, "unlock", key, "free");
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    bool early = now_ms() - before_poll < BEFORE_NEXT_POLL_MS;
    release(wait.lock);
    return early;
}

CASE(redissons_release_wakes_onelock, 0)
{
    peer peer;
    peers_start(&peer, 1, the_backend->members ? "redisson-cluster" : "redisson",
                peer_address(the_backend, the_port).bytes);
    relay *relay;
    onelock_store *store = open_relayed(LONG_TTL, &relay);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        EVENTUALLY(is_granted_between_polls(&peer, store, relay, keys[i]));
    }
    peers_end(&peer, 1);
}

/* Its waiters listen on channels of their own, so onelock's release does not wake them. */
CASE(redissons_fair_lock_and_onelock_exclude_each_other, 0)
{
    peer peer;
    peers_start(&peer, 1, the_backend->members ? "redisson-cluster-fair" : "redisson-fair",
                peer_address(the_backend, the_port).bytes);
    check_exclusion(&peer);
    peers_end(&peer, 1);
}

CASE(rueidislock_shares_no_lock, 0)
{
    peer peer;
    peers_start(&peer, 1, "rueidislock", peer_address(the_backend, the_port).bytes);
    onelock_lock *lock = hold(open_store(""), "key");
    expect_reply(&peer, "try", "key", "held");
    expect_reply(&peer, "unlock", "key", "free");
    release(lock);
    peers_end(&peer, 1);
}
