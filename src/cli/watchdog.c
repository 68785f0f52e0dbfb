#include "watchdog.h"

#include "signals.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* poll(2) does not count the time of a suspend, and onelock may make a deadline earlier. */
enum {
    MAX_SLEEP_MS = 200
};

static _Noreturn void run_watchdog(int parent_pipe, stop_plan *plans, size_t count)
{
    /* So that signals sent to onelock's process group or name do not end this process. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setpgid(0, 0);
    prctl(PR_SET_NAME, "lock-guardian");
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        close(fd);
    }
    for (;;) {
        int64_t now = now_ms();
        int64_t sleep_ms = MAX_SLEEP_MS;
        bool needed = parent_pipe >= 0;
        for (stop_plan *plan = plans; plan < plans + count; plan++) {
            int64_t until_due = stop_plan_step(plan, now) - now;
            sleep_ms = until_due < sleep_ms ? until_due : sleep_ms;
            needed = needed || (plan->group != 0 && !stop_plan_finished(plan, now));
        }
        if (!needed) {
            _exit(0);
        }
        if (poll(&(struct pollfd){parent_pipe, POLLIN, 0}, 1, (int)sleep_ms) > 0) {
            parent_pipe = -1;
            for (size_t i = 0; i < count; i++) {
                stop_plan_begin(&plans[i], now_ms());
            }
        }
    }
}

bool watchdog_prepare(watchdog *watchdog, size_t plan_count, int64_t ttl_ms, int64_t grace_ms,
                      int fd_to_close)
{
    *watchdog = (struct watchdog){.plans = stop_plans_new(plan_count, ttl_ms, grace_ms),
                                  .plan_count = plan_count,
                                  .fd_to_close = fd_to_close};
    /* This process reaps the command's orphans, so that a stopped group becomes empty. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return watchdog->plans && pipe2(watchdog->parent_pipe, O_CLOEXEC) == 0 &&
           pipe2(watchdog->kill_pipe, O_CLOEXEC) == 0;
}

bool watchdog_start(watchdog *watchdog, const onelock_lock *lock, size_t key_count)
{
    /* A store that detects onelock's death keeps the keys while the watchdog has these descriptors open. */
    int anchors[ONELOCK_KEYS_MAX];
    size_t count = watchdog->plans->lease_ends == NEVER_MS ? 0 : key_count;
    for (size_t i = 0; i < count; i++) {
        anchors[i] = onelock_anchor(lock, i);
    }
    pid_t pid = fork();
    if (pid == 0) {
        close(watchdog->parent_pipe[1]);
        close(watchdog->fd_to_close);
        run_watchdog(watchdog->parent_pipe[0], watchdog->plans, watchdog->plan_count);
    }
    for (size_t i = 0; i < count; i++) {
        if (anchors[i] >= 0) {
            close(anchors[i]);
        }
    }
    watchdog->pid = pid > 0 ? pid : 0;
    /* Also done here, so that it is in effect before the command starts. */
    return pid > 0 && setpgid(pid, pid) == 0;
}

void watchdog_arm_kill_pipe(const watchdog *watchdog)
{
    /* Whichever end is closed first signals the owner of the other. */
    for (size_t i = 0; i < 2; i++) {
        fcntl(watchdog->kill_pipe[i], F_SETOWN, -getpid());
        fcntl(watchdog->kill_pipe[i], F_SETSIG, SIGKILL);
        fcntl(watchdog->kill_pipe[i], F_SETFL, O_ASYNC);
    }
}

void watchdog_stop(const watchdog *watchdog)
{
    fcntl(watchdog->kill_pipe[0], F_SETFL, 0);
    fcntl(watchdog->kill_pipe[1], F_SETFL, 0);
    if (watchdog->pid) {
        kill(watchdog->pid, SIGKILL);
        waitpid(watchdog->pid, NULL, 0);
    }
    for (size_t i = 0; i < 2; i++) {
        close(watchdog->parent_pipe[i]);
        close(watchdog->kill_pipe[i]);
    }
    stop_plans_free(watchdog->plans, watchdog->plan_count);
}
