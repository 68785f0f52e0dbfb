/* Clients that take turns at one load, each in processes of its own. */
#ifndef ONELOCK_BENCH_RACE_H
#define ONELOCK_BENCH_RACE_H

#include "bench.h"
#include "harness/peer.h"

enum {
    PROCESSES_MAX = 32
};

typedef enum role {
    OURS,
    PEER,
    BARE /* the store's own commands, with no token, renewal or queue */
} role;

typedef struct team {
    const char *name;
    const char *client; /* as tests/peers/clients/README.md has it */
    role role;
    int warm_ms; /* where it, or its server, has code to compile */
    size_t size;
    peer members[PROCESSES_MAX];
} team;

typedef struct race {
    const venue *venue;
    size_t count;
    team teams[ROWS_MAX];
} race;

/* The columns of a race's table. It has those that its load gives a meaning. */
enum {
    SPEED, /* the time for one grant if there is one thread in all, and else the rate */
    WORST_WAIT,
    FAIRNESS
};

/* Starts that many processes of a client. */
void race_enter(race *race, team team, size_t size);

/* The first enters onelock and the store's peers, and the second one process of its bare commands. */
void race_enter_all(race *race, size_t size);
void race_enter_bare(race *race);

/* Runs the load once on each team, for as long as it needs. */
void race_warm(race *race, load load);

/* Gives a row for each team, and shows the table. */
table *race_run(race *race, const char *title, load load, int rounds);

/* The row of the peer with the best median SPEED. NULL if there is no peer. */
const row *best_peer(const race *race, const table *table);
const row *row_of(const race *race, const table *table, const char *client);

void race_end(race *race);

#endif
