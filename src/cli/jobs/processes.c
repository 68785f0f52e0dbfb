#include "jobs/processes.h"

#include "options.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define JOB_VARIABLE "ONELOCK_JOB_"

enum {
    WATCH_EVERY_MS = 20
};

bool processes_begin(processes *processes, size_t most, int64_t ttl_ms)
{
    /* Twice as many, taken in turn, so that the guardian is long done with a plan when it is used again. */
    size_t count = 2 * most;
    stop_plan *plans = stop_plans_new(count, ttl_ms, TERM_TO_KILL_MS);
    processes->all = calloc(count, sizeof *processes->all);
    pthread_mutex_init(&processes->mutex, NULL);
    for (size_t i = 0; processes->all && i < count; i++) {
        pthread_cond_init(&processes->all[i].reaped, NULL);
    }
    /* Orphans come here to be reaped, so that a stopped group is seen to be empty. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return plans && processes->all && guardian_prepare(&processes->guardian, plans, count, -1) &&
           guardian_start(&processes->guardian, NULL, 0);
}

void processes_end(processes *processes)
{
    if (processes->guardian.pid) {
        guardian_dismiss(&processes->guardian);
        waitpid(processes->guardian.pid, NULL, 0);
    }
    free(processes->all);
}

void processes_reap(processes *processes)
{
    pthread_mutex_lock(&processes->mutex);
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        for (process *each = processes->all; each < processes->all + processes->guardian.plan_count; each++) {
            if (each->pid == pid) {
                each->pid = 0;
                each->wait_status = status;
                pthread_cond_signal(&each->reaped);
            }
        }
        if (pid == processes->guardian.pid) {
            guardian_start(&processes->guardian, NULL, 0);
        }
    }
    pthread_mutex_unlock(&processes->mutex);
}

/* All that the child needs is made before the fork, because other threads run. */
typedef struct launch {
    int input;
    char **environment;
    char id[48];
    char attempt[48];
    char type[32 + ONELOCK_JOB_TYPE_MAX];
} launch;

static bool prepare(launch *launch, const onelock_job *job)
{
    size_t count = 0;
    while (environ[count]) {
        count++;
    }
    char **next = launch->environment = calloc(count + 4, sizeof *next);
    for (size_t i = 0; next && i < count; i++) {
        if (strncmp(environ[i], JOB_VARIABLE, strlen(JOB_VARIABLE)) != 0) {
            *next++ = environ[i];
        }
    }
    snprintf(launch->id, sizeof launch->id, JOB_VARIABLE "ID=%" PRId64, job->id);
    snprintf(launch->attempt, sizeof launch->attempt, JOB_VARIABLE "ATTEMPT=%d", job->attempt);
    snprintf(launch->type, sizeof launch->type, JOB_VARIABLE "TYPE=%s", job->type);
    if (next) {
        memcpy(next, (char *[]){launch->id, launch->attempt, launch->type}, 3 * sizeof *next);
    }
    /* A file and not a pipe, so that a command that never reads it holds nobody up. */
    launch->input = memfd_create("payload", MFD_CLOEXEC);
    return next && pwrite(launch->input, job->payload, job->payload_size, 0) == (ssize_t)job->payload_size;
}

static _Noreturn void become_command(const processes *processes, const launch *launch, stop_plan *plan)
{
    setpgid(0, 0);
    plan->group = getpid();
    dup2(launch->input, STDIN_FILENO);
    signals_restore(processes->signals);
    if (now_ms() >= plan->lease_ends) {
        _exit(EXIT_LOST);
    }
    execvpe(processes->command[0], processes->command, launch->environment);
    plan->exec_failure = errno;
    _exit(EXIT_CANNOT_RUN);
}

static void await_reaping(processes *processes, process *process, int64_t ms)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    int64_t nanoseconds = until.tv_nsec + ms * 1000000;
    until = (struct timespec){until.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    pthread_cond_clockwait(&process->reaped, &processes->mutex, CLOCK_MONOTONIC, &until);
}

/* Returns once the command has ended. *reason is why it was stopped, if it was. */
static void watch(processes *processes, process *process, stop_plan *plan, const onelock_job *job,
                  onelock_error *reason)
{
    for (int64_t now = now_ms(); process->pid || (plan->term_sent && !stop_finished(plan, now));
         now = now_ms()) {
        if (reason->status == ONELOCK_OK && onelock_job_check(job, 0, reason) == ONELOCK_OK) {
            plan->lease_ends = lease_end(now, onelock_job_remaining_ms(job));
        } else {
            stop_soon(plan, now);
        }
        int64_t rest = stop_step(plan, now) - now;
        await_reaping(processes, process, rest < WATCH_EVERY_MS ? rest : WATCH_EVERY_MS);
    }
    if (plan->term_sent && reason->status == ONELOCK_OK) {
        *reason = (onelock_error){ONELOCK_LOST, "the claim on the job could not be renewed"};
    }
}

static onelock_status judge(processes *processes, const stop_plan *plan, int wait_status,
                            onelock_error *error)
{
    /* What a command does about TERM says nothing of the job. */
    if (plan->term_sent) {
        return error->status;
    }
    if (plan->exec_failure) {
        /* No fault of the job's, and the next would fare no better. */
        processes->exec_failure = plan->exec_failure;
        onelock_dispatcher_stop(processes->dispatcher, 0);
        return ONELOCK_CANCELLED;
    }
    if (WIFSIGNALED(wait_status)) {
        snprintf(error->message, sizeof error->message, "killed by signal %d", WTERMSIG(wait_status));
        return ONELOCK_UNAVAILABLE;
    }
    int status = WEXITSTATUS(wait_status);
    snprintf(error->message, sizeof error->message, "exit status %d", status);
    return status == 0 ? ONELOCK_OK : status == EXIT_REFUSED ? ONELOCK_INVALID : ONELOCK_UNAVAILABLE;
}

static onelock_status cannot_start(onelock_error *error)
{
    snprintf(error->message, sizeof error->message, "cannot start a process: %m");
    return ONELOCK_EXHAUSTED;
}

/* With the mutex, so that the child is not reaped before it is known. */
static onelock_status run_launch(processes *processes, const launch *launch, const onelock_job *job,
                                 onelock_error *error)
{
    size_t index;
    do {
        index = processes->next++ % processes->guardian.plan_count;
    } while (processes->all[index].taken);
    process *process = &processes->all[index];
    stop_plan *plan = &processes->guardian.plans[index];
    stop_plan_clear(plan);
    int64_t now = now_ms();
    plan->lease_ends = lease_end(now, onelock_job_remaining_ms(job));
    pid_t pid = fork();
    if (pid == 0) {
        become_command(processes, launch, plan);
    }
    onelock_status status = pid < 0 ? cannot_start(error) : ONELOCK_OK;
    if (pid > 0) {
        setpgid(pid, pid);
        plan->group = process->pid = pid;
        process->taken = true;
        watch(processes, process, plan, job, error);
        process->taken = false;
        status = judge(processes, plan, process->wait_status, error);
    }
    stop_plan_clear(plan);
    return status;
}

onelock_status processes_run_job(const onelock_job *job, void *data, onelock_error *error)
{
    processes *processes = data;
    launch launch;
    onelock_status status = prepare(&launch, job) ? ONELOCK_OK : cannot_start(error);
    if (status == ONELOCK_OK) {
        pthread_mutex_lock(&processes->mutex);
        status = run_launch(processes, &launch, job, error);
        pthread_mutex_unlock(&processes->mutex);
    }
    if (launch.input >= 0) {
        close(launch.input);
    }
    free(launch.environment);
    return status;
}
