/* One `onelock run`: the wait for the keys, then the command's life under them. */
#ifndef ONELOCK_CLI_RUN_H
#define ONELOCK_CLI_RUN_H

#include "options.h"
#include "signals.h"

#include <stdatomic.h>

typedef struct run {
    const options *options;
    signals signals;
    onelock_store *store;
    onelock_lock *lock;
    atomic_bool rides_out_outage; /* a wait is under way, and has yet to say that the store is away */
    bool loss_said;
    bool stopped; /* by onelock, for a loss or for --max-hold */

    /* After Ctrl-C a shell gives up a script only if it got the signal too, and its child died of it. */
    int keyboard_signal;
    bool shell_missed_it;
} run;

/* waiting.c: sets run->lock, or else returns the exit status. */
int run_acquire(run *run);
void run_on_event(const onelock_event *event, void *run);

/* supervise.c: runs the command to its end, and returns the exit status. */
int run_supervise(run *run);

#endif
