/* One `onelock run`: waiting for the keys, and then running the command while they are held. */
#ifndef ONELOCK_CLI_RUN_H
#define ONELOCK_CLI_RUN_H

#include "capture.h"
#include "options.h"
#include "signals.h"

#include <stdatomic.h>

typedef struct run {
    const options *options;
    signals signals;
    onelock_store *store;
    const onelock_lock *lock;
    const capture *capture;       /* of one of the command's streams, or NULL */
    const onelock_run *scheduled; /* or NULL */
    const char *entered_key;      /* the first key, if a parent holds it; or NULL */
    uint64_t entered_token;
    atomic_bool may_log_outage; /* a wait is under way, and has not logged an outage yet */
    bool loss_logged;
    bool command_started;
    bool exec_failed;
    bool stopped;      /* by onelock, for a loss or for --max-hold */
    bool asked_to_end; /* by a signal that was forwarded to the command */

    /* After Ctrl-C, a shell ends its script only if it got the signal too, and its child died of it. */
    int keyboard_signal;
    bool shell_missed_signal;
} run;

/* ---- run.c ---- */

/* Returns 0 or an exit status. */
int run_begin(run *run);

/* Returns 0, or logs that the command cannot be run and returns the exit status. Periodic work checks this
 * first: other hosts skip while this one has the key, even if its command then fails to start. */
int run_check_command(const run *run);

/* Returns `status`, unless Ctrl-C ends the process. */
int run_end(run *run, int status);

/* ---- acquire.c ---- */

/* Sets *lock, or else returns the exit status. */
int run_acquire(run *run, onelock_lock **lock);
bool run_logs_waits(const run *run);
void run_log_holders(const run *run);
bool run_signal_ends_wait(const run *run, int number);
void run_record_signal(run *run, int number);
void run_on_event(const onelock_event *event, void *run);

/* Returns the --label, or else the command's name, which it copies to `name`. */
const char *run_label(const run *run, char name[ONELOCK_LABEL_MAX + 1]);

/* ---- supervise.c ---- */

/* Runs the command to its end, and returns the exit status. */
int run_supervise(run *run);

#endif
