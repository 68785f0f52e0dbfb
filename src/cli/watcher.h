/* A thread that receives the signals while the main thread waits in the library. */
#ifndef ONELOCK_CLI_WATCHER_H
#define ONELOCK_CLI_WATCHER_H

#include "run.h"

typedef struct watcher {
    run *run;
    onelock_canceller *canceller; /* a signal cancels it */
    int signal;                   /* that signal, or 0 */
    bool logs_holders;            /* once the wait has lasted a moment */
    bool holders_logged;
    pthread_t thread;
    bool watching;
    atomic_bool wait_over;
} watcher;

/* Each returns 0 or an exit status. The caller frees the canceller. */
int watcher_init(watcher *watcher, run *run);
int watcher_start(watcher *watcher);

/* Does nothing if it has stopped already. */
void watcher_stop(watcher *watcher);

#endif
