#include "watcher.h"

#include "messages.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LOG_WAIT_AFTER_MS = 100,
    /* After a signal, how long to wait for a request to a store that does not answer. */
    EXIT_TIMEOUT_MS = 500
};

static void *watch_signals(void *argument)
{
    watcher *watcher = argument;
    run *run = watcher->run;
    int64_t due = watcher->logs_holders ? now_ms() + LOG_WAIT_AFTER_MS : 0;
    while (!watcher->wait_over) {
        int64_t left = due - now_ms();
        int number = signals_wait(&run->signals, !due ? -1 : left > 0 ? (int)left : 0);
        /* The background processes of an earlier run have become this process's children. */
        while (number == SIGCHLD && waitpid(-1, NULL, WNOHANG) > 0) {
        }
        if (run_signal_ends_wait(run, number) && !watcher->signal) {
            watcher->signal = number;
            run_record_signal(run, number);
            onelock_cancel(watcher->canceller);
            due = now_ms() + EXIT_TIMEOUT_MS;
        } else if (due && now_ms() >= due && !watcher->wait_over) {
            if (watcher->signal) {
                _exit(EXIT_SIGNAL_BASE + watcher->signal);
            }
            due = 0;
            if (run->may_log_outage) {
                run_log_holders(run);
                watcher->holders_logged = true;
            }
        }
    }
    return NULL;
}

int watcher_init(watcher *watcher, run *run)
{
    *watcher = (struct watcher){.run = run};
    onelock_error error;
    return onelock_canceller_new(&watcher->canceller, &error) == ONELOCK_OK ? 0 : log_failure(&error);
}

int watcher_start(watcher *watcher)
{
    watcher->wait_over = false;
    errno = pthread_create(&watcher->thread, NULL, watch_signals, watcher);
    watcher->watching = errno == 0;
    return watcher->watching ? 0 : log_system_failure("cannot start");
}

void watcher_stop(watcher *watcher)
{
    if (watcher->watching) {
        watcher->run->may_log_outage = false;
        watcher->wait_over = true;
        signals_wake(&watcher->run->signals);
        pthread_join(watcher->thread, NULL);
        watcher->watching = false;
    }
}
