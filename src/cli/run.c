#include "run.h"

#include "say.h"

#include <sys/resource.h>
#include <unistd.h>

static int release(run *run, int status)
{
    onelock_error error;
    onelock_status result = onelock_release(run->lock, &error);
    if (result == ONELOCK_LOST) {
        if (!run->loss_said) {
            say("%s", error.message);
        }
        return run->options->warn_on_loss && !run->stopped ? status : EXIT_LOST;
    }
    if (result != ONELOCK_OK && !run->stopped) {
        say("the release was not confirmed, so the key may stay held until its lease ends: %s",
            error.message);
    }
    return run->stopped ? EXIT_LOST : status;
}

int run_main(const options *options)
{
    run run = {.options = options};
    if (!signals_begin(&run.signals)) {
        return say_system_failure("cannot watch for signals");
    }
    int status = open_store(options, run_on_event, &run, &run.store);
    if (status == 0) {
        status = run_acquire(&run);
    }
    if (run.lock) {
        status = release(&run, run_supervise(&run));
    }
    onelock_close(run.store);
    /* A session's leader has no shell above it on this terminal. */
    if (run.keyboard_signal && !run.stopped && getsid(0) != getpid()) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        signals_suffer(run.shell_missed_it ? 0 : getpid(), run.keyboard_signal);
    }
    return status;
}
