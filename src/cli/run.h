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
    const onelock_lock *lock;
    const int *output;            /* a pipe for the command's standard output; NULL for onelock's own */
    atomic_bool rides_out_outage; /* a wait is under way, and has yet to say that the store is away */
    bool loss_said;
    bool stopped; /* by onelock, for a loss or for --max-hold */

    /* After Ctrl-C a shell gives up a script only if it got the signal too, and its child died of it. */
    int keyboard_signal;
    bool shell_missed_it;
} run;

/* run.c: the first returns 0 or an exit status. The second returns `status`, unless Ctrl-C ends the process.
 */
int run_begin(run *run);
int run_end(run *run, int status);

/* waiting.c: the first sets *lock, or else returns the exit status. */
int run_acquire(run *run, onelock_lock **lock);
bool run_explains(const run *run);
void run_say_holders(const run *run);
void run_note_signal(run *run, int number);
/* The label, or else the command's name, in `name`. */
const char *run_label(const run *run, char name[ONELOCK_LABEL_MAX + 1]);
void run_on_event(const onelock_event *event, void *run);

/* supervise.c: runs the command to its end, and returns the exit status. */
int run_supervise(run *run);

#endif
