/* Driving the programs in tests/peers/clients/, whose README has the protocol. Call these from the main
 * thread. */
#ifndef ONELOCK_TESTS_HARNESS_PEER_H
#define ONELOCK_TESTS_HARNESS_PEER_H

#include "harness/process.h"
#include "servers/backend.h"

typedef struct peer {
    const char *client;
    pid_t pid;
    int fd;
    /* What it did in the last peers_run. */
    long long grants;
    long long worst_wait_us;
} peer;

/* Starts `count` processes, and returns when all are ready. */
void peers_start(peer *peers, size_t count, const char *client, const char *address);
void peers_end(peer *peers, size_t count);

/* The store's address as the other clients take it. */
text peer_address(const backend *backend, int port);

/* Sends "ORDER KEY", with the key as that client must spell it. The key may be followed by further words. */
void peer_order(const peer *peer, const char *order, const char *key);
bool peer_has_replied(const peer *peer);
text peer_reply(const peer *peer);

typedef struct load {
    const char *key;
    int threads; /* in each process */
    int lead_ms; /* before the counting starts */
    int ms;
    int work_us; /* under the one key; 0 gives each thread a key of its own, and no work */
} load;

/* Has all of them lock and unlock at once. Returns how many updates of the one key's counter were lost. */
long long peers_run(peer *peers, size_t count, load load);

#endif
