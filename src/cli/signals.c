#include "signals.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static void intercept(signals *signals, const int *numbers)
{
    for (; *numbers; numbers++) {
        if (!is_ignored(*numbers)) {
            sigaddset(&signals->intercepted, *numbers);
        }
    }
    pthread_sigmask(SIG_BLOCK, &signals->intercepted, NULL);
    signals->fd = signalfd(signals->fd, &signals->intercepted, SFD_CLOEXEC | SFD_NONBLOCK);
}

bool signals_begin(signals *signals)
{
    *signals = (struct signals){.fd = -1, .wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    /* If standard error is a closed pipe, SIGPIPE must not end the process and its lock. */
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &signals->inherited_mask);
    signals->inherited_ignoring_children = signal(SIGCHLD, SIG_DFL) == SIG_IGN;
    sigemptyset(&signals->intercepted);
    intercept(signals, (const int[]){SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, 0});
    return signals->fd >= 0 && signals->wakeup_fd >= 0;
}

void signals_add_children(signals *signals)
{
    intercept(signals, (const int[]){SIGCHLD, 0});
}

static const int job_control[] = {SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGWINCH, 0};

void signals_add_job_control(signals *signals)
{
    sigaddset(&signals->intercepted, SIGCHLD);
    intercept(signals, job_control);
}

void signals_remove_job_control(signals *signals)
{
    sigset_t removed;
    sigemptyset(&removed);
    for (const int *number = job_control; *number; number++) {
        sigdelset(&signals->intercepted, *number);
        sigaddset(&removed, *number);
    }
    signalfd(signals->fd, &signals->intercepted, 0);
    pthread_sigmask(SIG_UNBLOCK, &removed, NULL);
}

void signals_restore(const signals *signals)
{
    signal(SIGCHLD, signals->inherited_ignoring_children ? SIG_IGN : SIG_DFL);
    pthread_sigmask(SIG_SETMASK, &signals->inherited_mask, NULL);
}

void signals_wake(const signals *signals)
{
    eventfd_write(signals->wakeup_fd, 1);
}

int signals_wait(signals *signals, int timeout_ms)
{
    struct pollfd fds[] = {{signals->fd, POLLIN, 0}, {signals->wakeup_fd, POLLIN, 0}};
    poll(fds, 2, timeout_ms);
    struct signalfd_siginfo info;
    if (fds[0].revents && read(signals->fd, &info, sizeof info) == sizeof info) {
        signals->from_keyboard = info.ssi_code == SI_KERNEL;
        return (int)info.ssi_signo;
    }
    eventfd_t count;
    eventfd_read(signals->wakeup_fd, &count);
    return 0;
}

void signals_raise_default(pid_t target, int number)
{
    sigset_t only;
    sigset_t before;
    sigemptyset(&only);
    sigaddset(&only, number);
    kill(target, number);
    pthread_sigmask(SIG_UNBLOCK, &only, &before);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
