#include "run.h"

#include "messages.h"

#include <unistd.h>

static int release(run *run, onelock_lock *lock, int status)
{
    onelock_error error;
    onelock_status result = onelock_release(lock, &error);
    if (result == ONELOCK_LOST) {
        if (!run->loss_logged) {
            log_line("%s", error.message);
        }
        return run->options->warn_on_loss && !run->stopped ? status : EXIT_LOST;
    }
    if (result != ONELOCK_OK && !run->stopped) {
        log_line("the release was not confirmed, so the key may stay held until its lease ends: %s",
                 error.message);
    }
    return run->stopped ? EXIT_LOST : status;
}

int run_begin(run *run)
{
    return signals_begin(&run->signals) ? open_store(run->options, run_on_event, run, &run->store)
                                        : log_system_failure("cannot watch for signals");
}

int run_end(run *run, int status)
{
    onelock_close(run->store);
    /* A session leader has no parent shell on this terminal. */
    if (run->keyboard_signal && !run->stopped && getsid(0) != getpid()) {
        signals_raise_default(run->shell_missed_signal ? 0 : getpid(), run->keyboard_signal);
    }
    return status;
}

int run_main(const options *options)
{
    run run = {.options = options};
    onelock_lock *lock = NULL;
    int status = run_begin(&run);
    if (status == 0) {
        status = run_acquire(&run, &lock);
    }
    if (lock) {
        run.lock = lock;
        status = release(&run, lock, run_supervise(&run));
    }
    return run_end(&run, status);
}
