/* The runner's end of a client: its process, its relay, and their faults. */
#ifndef ONELOCK_TESTS_TORTURE_CLIENT_PROCESS_H
#define ONELOCK_TESTS_TORTURE_CLIENT_PROCESS_H

#include "faults/relay.h"
#include "torture/deployment.h"
#include "torture/shared_memory.h"

#include <sys/types.h>

typedef struct client_process {
    const backend *backend;
    slot *slot;
    unsigned number;
    unsigned threads;
    random_state rng;
    text url;
    relay *relay; /* NULL if the store has no server */
    pid_t pid;
} client_process;

typedef struct client_fault {
    const char *name;
    void (*inject)(client_process *client);
    void (*heal)(client_process *client);
    unsigned needs; /* of the backend's abilities */
    bool ends_connections;
    bool ends_process;
} client_fault;

/* The last entry has no name. */
extern const client_fault client_faults[];

text shared_memory_path(void);

/* Give it the members up to `url`, which names the servers themselves. */
void client_start(client_process *client);
void client_stop(client_process *client);

/* Fails the run if the process has ended by itself. */
void client_check(const client_process *client);

#endif
