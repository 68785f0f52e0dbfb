/* The process that stops the command when onelock is killed or frozen. ps shows it as lock-guardian. */
#ifndef ONELOCK_CLI_WATCHDOG_H
#define ONELOCK_CLI_WATCHDOG_H

#include "stop_plan.h"

#include <onelock.h>

typedef struct watchdog {
    pid_t pid;          /* 0 if none runs */
    int parent_pipe[2]; /* it closes when onelock dies, which wakes the watchdog */
    int kill_pipe[2];   /* it closes when both have died, and the kernel then kills the command */
    stop_plan *plans;
    size_t plan_count;
    int fd_to_close; /* a pipe's reading end that the watchdog must not keep open; or -1 */
} watchdog;

/* Call both before the command is started. False, with errno, on failure. */
bool watchdog_prepare(watchdog *watchdog, size_t plan_count, int64_t ttl_ms, int64_t grace_ms,
                      int fd_to_close);
bool watchdog_start(watchdog *watchdog, const onelock_lock *lock, size_t key_count);

/* In the command's process, once it leads its group. */
void watchdog_arm_kill_pipe(const watchdog *watchdog);

/* Ends and reaps the watchdog, and frees the plans. Any processes that remain in the command's group keep
 * running. */
void watchdog_stop(const watchdog *watchdog);

#endif
