/* The commands that run jobs. Each is started and watched by its handler's thread, and reaped by the main
 * one. */
#ifndef ONELOCK_CLI_JOBS_PROCESSES_H
#define ONELOCK_CLI_JOBS_PROCESSES_H

#include "guardian.h"
#include "signals.h"

#include <onelock/jobs.h>
#include <pthread.h>

/* Its stop plan has the same index. */
typedef struct process {
    bool taken;
    pid_t pid; /* 0 once it has been reaped */
    int wait_status;
    pthread_cond_t reaped;
} process;

typedef struct processes {
    char **command;
    const signals *signals;
    onelock_dispatcher *dispatcher;
    guardian guardian;
    pthread_mutex_t mutex;
    process *all;
    size_t next;
    _Atomic int exec_failure; /* an errno value */
} processes;

/* For that many at a time. False, with errno, on failure. */
bool processes_begin(processes *processes, size_t most, int64_t ttl_ms);
void processes_end(processes *processes);

/* After SIGCHLD. */
void processes_reap(processes *processes);

/* The handler, whose data is the processes. */
onelock_status processes_run_job(const onelock_job *job, void *data, onelock_error *error);

#endif
