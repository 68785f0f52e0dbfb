#include "stores/mysql/link.h"

#include <openssl/err.h>

static sigset_t only_sigpipe(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    return set;
}

void tls_guard_begin(tls_guard *guard)
{
    ERR_clear_error();
    sigset_t set = only_sigpipe();
    pthread_sigmask(SIG_BLOCK, &set, &guard->mask);
    guard->was_pending =
        sigismember(&guard->mask, SIGPIPE) && sigpending(&set) == 0 && sigismember(&set, SIGPIPE);
}

void tls_guard_end(const tls_guard *guard)
{
    sigset_t set = only_sigpipe();
    if (!guard->was_pending) {
        sigtimedwait(&set, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &guard->mask, NULL);
}
