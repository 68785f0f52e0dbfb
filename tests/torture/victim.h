/* The runner's end of a client: its process, its relay, and what can befall the two. */
#ifndef ONELOCK_TESTS_TORTURE_VICTIM_H
#define ONELOCK_TESTS_TORTURE_VICTIM_H

#include "faults/relay.h"
#include "torture/arena.h"
#include "torture/subject.h"

#include <sys/types.h>

typedef struct victim {
    const backend *backend;
    seat *seat;
    unsigned number;
    unsigned threads;
    random_state random_state;
    text url;
    relay *relay; /* NULL if the store has no server */
    pid_t pid;
} victim;

typedef struct client_fault {
    const char *name;
    void (*strike)(victim *victim);
    void (*heal)(victim *victim);
    unsigned needs; /* of the backend's abilities */
    bool ends_connections;
    bool ends_process;
} client_fault;

/* Ended by one with no name. */
extern const client_fault client_faults[];

text arena_path(void);

/* Give it the members up to `url`, which names the servers themselves. */
void victim_start(victim *victim);
void victim_stop(victim *victim);

/* Fails the run if the process has ended by itself. */
void victim_check(const victim *victim);

#endif
