#include "run.h"

#include "command.h"
#include "messages.h"
#include "nesting.h"
#include "path_search.h"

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

int run_check_command(const run *run)
{
    int failure = find_command(run->options->command[0]);
    return failure ? log_exec_failure(run->options->command[0], failure) : 0;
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

/* Removes the keys that a parent holds from the options. */
static void enter_parents_holds(run *run, options *options)
{
    size_t kept = 0;
    for (size_t i = 0; i < options->word_count; i++) {
        uint64_t token;
        if (!can_enter(options, run->store, options->words[i], &token)) {
            options->words[kept++] = options->words[i];
        } else if (i == 0) {
            run->entered_key = options->words[0];
            run->entered_token = token;
        }
    }
    /* The parent waits for the grace period. When it then kills this process, the command must end at once.
     */
    options->grace_ms = kept < options->word_count ? 0 : options->grace_ms;
    options->word_count = kept;
    if (kept == 0 && options->max_hold_ms) {
        log_line("warning: --max-hold has no effect, because a parent holds the keys");
    }
}

int run_main(const options *given)
{
    options options = *given;
    run run = {.options = &options};
    onelock_lock *lock = NULL;
    int status = run_begin(&run);
    if (status == 0 && options.reentrant) {
        enter_parents_holds(&run, &options);
    }
    if (options.word_count == 0) {
        /* The command stays in the parent's process group, where the parent stops it after a loss. */
        status = command_replace_process(&run);
    } else if (status == 0) {
        status = run_acquire(&run, &lock);
    }
    if (lock) {
        run.lock = lock;
        status = release(&run, lock, run_supervise(&run));
    }
    return run_end(&run, status);
}
