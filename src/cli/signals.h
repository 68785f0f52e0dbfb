/* What wakes the main thread: signals, taken as they come, and nudges from the library's callbacks. */
#ifndef ONELOCK_CLI_SIGNALS_H
#define ONELOCK_CLI_SIGNALS_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct signals {
    int fd;
    int nudge;
    sigset_t taken;
    sigset_t inherited_mask;
    bool inherited_ignoring_children;
    bool from_keyboard; /* the last one came from the terminal */
} signals;

/* Takes the signals that would end the process. One that it was started ignoring stays ignored. */
bool signals_begin(signals *signals);

/* Each also takes SIGCHLD; the second, those of job control too. */
void signals_add_children(signals *signals);
void signals_add_job_control(signals *signals);

/* In a child: back to what the process was started with. */
void signals_restore(const signals *signals);

/* From any thread. */
void signals_nudge(const signals *signals);

/* The next signal; or 0 after a nudge, or once `timeout_ms` has passed, unless that is negative. */
int signals_wait(signals *signals, int timeout_ms);

/* Sends a signal to `target`, which includes this process, and takes its default action. */
void signals_suffer(pid_t target, int number);

/* Milliseconds on the clock that leases are on. */
int64_t now_ms(void);

#endif
