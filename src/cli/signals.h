/* What wakes the main thread: signals, which are read from a signalfd, and wakeups from other threads. */
#ifndef ONELOCK_CLI_SIGNALS_H
#define ONELOCK_CLI_SIGNALS_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct signals {
    int fd;
    int wakeup_fd;
    sigset_t intercepted;
    sigset_t inherited_mask;
    bool inherited_ignoring_children;
    bool from_keyboard; /* the last signal came from the terminal */
} signals;

/* Intercepts the signals that would end the process. A signal that was ignored at the start stays ignored. */
bool signals_begin(signals *signals);

/* Both also intercept SIGCHLD. The second adds the signals of job control. */
void signals_add_children(signals *signals);
void signals_add_job_control(signals *signals);

/* Lets the signals of job control have their usual effect again. SIGCHLD stays intercepted. */
void signals_remove_job_control(signals *signals);

/* Restores the signal mask and the handling of SIGCHLD that the process was started with. */
void signals_restore(const signals *signals);

/* From any thread. */
void signals_wake(const signals *signals);

/* The next signal; or 0 after a wakeup, or once `timeout_ms` has passed, unless that is negative. */
int signals_wait(signals *signals, int timeout_ms);

/* Sends a signal to `target`, which includes this process, and lets its default action happen. */
void signals_raise_default(pid_t target, int number);

/* Milliseconds, on the same clock as leases. */
int64_t now_ms(void);

#endif
