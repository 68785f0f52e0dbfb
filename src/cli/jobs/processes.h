/* The commands that run jobs. Each is started and watched by its handler's thread, and reaped by the main
 * thread. */
#ifndef ONELOCK_CLI_JOBS_PROCESSES_H
#define ONELOCK_CLI_JOBS_PROCESSES_H

#include "options.h"
#include "signals.h"
#include "watchdog.h"

#include <onelock/jobs.h>
#include <pthread.h>
#include <sys/resource.h>

/* Its stop plan has the same index. */
typedef struct process {
    bool in_use;
    pid_t pid; /* 0 once it has been reaped */
    int wait_status;
    pthread_cond_t reaped;
} process;

typedef struct processes {
    const options *options;
    struct rlimit inherited_file_limit;
    const signals *signals;
    onelock_dispatcher *dispatcher;
    watchdog watchdog;
    pthread_mutex_t mutex;
    process *all;
    size_t next;
    _Atomic int exec_failure; /* an errno value */
} processes;

/* For that many commands at a time. False, with errno, on failure. */
bool processes_begin(processes *processes, size_t workers, int64_t ttl_ms);
void processes_end(processes *processes);

/* After SIGCHLD. */
void processes_reap(processes *processes);

/* The job handler. Its data is the `processes`. */
onelock_status processes_run_job(const onelock_job *job, void *data, onelock_error *error);

#endif
