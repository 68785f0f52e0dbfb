/* One `onelock run`: waiting for the keys, and then running the command while they are held. */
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
    const int *output;          /* a pipe for the command's standard output; NULL for onelock's own */
    atomic_bool may_log_outage; /* a wait is under way, and has not logged an outage yet */
    bool loss_logged;
    bool stopped; /* by onelock, for a loss or for --max-hold */

    /* After Ctrl-C, a shell ends its script only if it got the signal too, and its child died of it. */
    int keyboard_signal;
    bool shell_missed_signal;
} run;

/* ---- run.c ---- */

/* Returns 0 or an exit status. */
int run_begin(run *run);

/* Returns `status`, unless Ctrl-C ends the process. */
int run_end(run *run, int status);

/* ---- acquire.c ---- */

/* Sets *lock, or else returns the exit status. */
int run_acquire(run *run, onelock_lock **lock);
bool run_logs_waits(const run *run);
void run_log_holders(const run *run);
void run_record_signal(run *run, int number);
void run_on_event(const onelock_event *event, void *run);

/* Returns the --label, or else the command's name, which it copies to `name`. */
const char *run_label(const run *run, char name[ONELOCK_LABEL_MAX + 1]);

/* ---- supervise.c ---- */

/* Runs the command to its end, and returns the exit status. */
int run_supervise(run *run);

#endif
