/* Driving the programs in peers/, whose README has the protocol. Call these from the main thread. */
#ifndef ONELOCK_TESTS_PEER_H
#define ONELOCK_TESTS_PEER_H

#include "support/process.h"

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

/* "127.0.0.1:PORT" */
text loopback_address(int port);

void peer_tell(const peer *peer, const char *order);
bool peer_has_replied(const peer *peer);
text peer_reply(const peer *peer);
text peer_do(const peer *peer, const char *order);

typedef struct load {
    const char *key;
    int threads; /* in each process */
    int lead_ms; /* before the counting starts */
    int ms;
    int work_us; /* under the one key; 0 gives each thread a key of its own, and no work */
} load;

/* Has all of them lock and unlock at once. With one key, it fails unless their counter has every update. */
void peers_run(peer *peers, size_t count, load load);

#endif
