#ifndef ONELOCK_TESTS_PEERS_LOCKS_H
#define ONELOCK_TESTS_PEERS_LOCKS_H

#include "harness/peer.h"
#include "harness/runner.h"

/* Without a message, a waiting Redisson sleeps out the lease that it saw. */
#define LONG_TTL "ttl=1h"

enum {
    KEY_COUNT = 3
};

extern const char *const keys[KEY_COUNT];

void expect_reply(const peer *peer, const char *order, const char *key, const char *reply);

/* On each of the keys, in both directions. */
void check_exclusion(peer *peer);

#endif
