#include "guardian.h"

#include "signals.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

/* poll(2) does not count suspend, and onelock may bring a deadline forward. */
enum {
    LONGEST_REST_MS = 200
};

static _Noreturn void guard(int lifeline, stop_plan *plans, size_t count)
{
    /* Out of reach of what is aimed at onelock's group or name. */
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
        int64_t rest = LONGEST_REST_MS;
        bool needed = lifeline >= 0;
        for (stop_plan *plan = plans; plan < plans + count; plan++) {
            int64_t until_due = stop_step(plan, now) - now;
            rest = until_due < rest ? until_due : rest;
            needed = needed || (plan->group != 0 && !stop_finished(plan, now));
        }
        if (!needed) {
            _exit(0);
        }
        if (poll(&(struct pollfd){lifeline, POLLIN, 0}, 1, (int)rest) > 0) {
            lifeline = -1;
            for (size_t i = 0; i < count; i++) {
                stop_soon(&plans[i], now_ms());
            }
        }
    }
}

bool guardian_prepare(guardian *guardian, stop_plan *plans, size_t plan_count, int unwanted)
{
    *guardian = (struct guardian){.plans = plans, .plan_count = plan_count, .unwanted = unwanted};
    return pipe2(guardian->lifeline, O_CLOEXEC) == 0 && pipe2(guardian->tripwire, O_CLOEXEC) == 0;
}

bool guardian_start(guardian *guardian, const onelock_lock *lock, size_t key_count)
{
    /* With these, a store that sees onelock's death keeps the keys until the guardian has done its work. */
    int anchors[ONELOCK_KEYS_MAX];
    size_t count = guardian->plans->lease_ends == NEVER_MS ? 0 : key_count;
    for (size_t i = 0; i < count; i++) {
        anchors[i] = onelock_anchor(lock, i);
    }
    pid_t pid = fork();
    if (pid == 0) {
        close(guardian->lifeline[1]);
        close(guardian->unwanted);
        guard(guardian->lifeline[0], guardian->plans, guardian->plan_count);
    }
    for (size_t i = 0; i < count; i++) {
        if (anchors[i] >= 0) {
            close(anchors[i]);
        }
    }
    guardian->pid = pid > 0 ? pid : 0;
    /* Also done here, so that it holds before the command starts. */
    return pid > 0 && setpgid(pid, pid) == 0;
}

void guardian_set_tripwire(const guardian *guardian)
{
    /* Whichever end is closed first signals the owner of the other. */
    for (size_t i = 0; i < 2; i++) {
        fcntl(guardian->tripwire[i], F_SETOWN, -getpid());
        fcntl(guardian->tripwire[i], F_SETSIG, SIGKILL);
        fcntl(guardian->tripwire[i], F_SETFL, O_ASYNC);
    }
}

void guardian_dismiss(const guardian *guardian)
{
    fcntl(guardian->tripwire[0], F_SETFL, 0);
    fcntl(guardian->tripwire[1], F_SETFL, 0);
    if (guardian->pid) {
        kill(guardian->pid, SIGKILL);
    }
}
