#include "stores/mysql/link.h"

static sigset_t only_sigpipe(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    return set;
}

void sigpipe_block(sigpipe_guard *guard)
{
    sigset_t set = only_sigpipe();
    pthread_sigmask(SIG_BLOCK, &set, &guard->mask);
    guard->was_pending =
        sigismember(&guard->mask, SIGPIPE) && sigpending(&set) == 0 && sigismember(&set, SIGPIPE);
}

void sigpipe_restore(const sigpipe_guard *guard)
{
    sigset_t set = only_sigpipe();
    if (!guard->was_pending) {
        sigtimedwait(&set, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &guard->mask, NULL);
}
