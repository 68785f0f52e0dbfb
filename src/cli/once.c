/* onelock once. */
#include "format.h"
#include "nesting.h"
#include "watcher.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

typedef struct once {
    run run;
    watcher watcher;
    int wakeup_fd; /* an eventfd, by which the library ends a wait */
    int status;    /* the command's */
    int write_failure;
} once;

static bool keep_in_result(void *result, const char *bytes, size_t size)
{
    return onelock_result_append(result, bytes, size);
}

static void run_command(once *once, onelock_step *step)
{
    run *run = &once->run;
    watcher_stop(&once->watcher);
    bool captures = !run->options->every_ms;
    capture capture;
    if (once->watcher.signal) {
        once->status = EXIT_SIGNAL_BASE + once->watcher.signal;
    } else if (captures && !capture_begin(&capture, STDOUT_FILENO, keep_in_result, step->result)) {
        once->status = log_system_failure("cannot prepare to read the command's output");
    } else {
        run->lock = step->lock;
        run->capture = captures ? &capture : NULL;
        once->status = run_supervise(run);
        run->capture = NULL;
        if (captures) {
            capture_end(&capture);
            once->write_failure = capture.failure;
        }
    }
    /* A command that was stopped or killed may have done its work, or part of it. */
    bool interrupted = run->stopped || (run->lock && once->status > EXIT_SIGNAL_BASE);
    step->outcome = interrupted ? ONELOCK_CANNOT_TELL : once->status == 0 ? ONELOCK_DONE : ONELOCK_NOT_DONE;
    step->not_started = !run->command_started;
}

static void wake(void *wakeup_fd)
{
    eventfd_write(*(int *)wakeup_fd, 1);
}

/* Step by step, because onelock_once's function cannot report that its outcome is unknown. */
static void run_once(once *once, const onelock_once_options *settings, onelock_result **result,
                     onelock_error *error)
{
    onelock_once_call *call;
    *result = NULL;
    if (onelock_once_begin(once->run.store, once->run.options->words[0], settings, wake, &once->wakeup_fd,
                           &call, error)) {
        return;
    }
    for (onelock_step *step; (step = onelock_once_step(call))->kind != ONELOCK_STEP_END;) {
        if (step->kind == ONELOCK_STEP_WORK) {
            run_command(once, step);
        } else {
            poll(&(struct pollfd){once->wakeup_fd, POLLIN, 0}, 1,
                 step->wait_ms < INT_MAX ? (int)step->wait_ms : INT_MAX);
            eventfd_read(once->wakeup_fd, &(eventfd_t){0});
        }
    }
    onelock_once_end(call, result, error);
}

static int status_after_run(const once *once, const onelock_error *error)
{
    const run *run = &once->run;
    if (error->status == ONELOCK_LOST || run->stopped) {
        return run->loss_logged || error->status != ONELOCK_LOST ? EXIT_LOST : log_failure(error);
    }
    if (error->status != ONELOCK_OK && error->status != ONELOCK_FAILED) {
        log_line("the command has run, but that could not be recorded");
        int status = log_failure(error);
        return once->status ? once->status : status;
    }
    if (once->status == 0 && once->write_failure && once->write_failure != EPIPE) {
        log_line("cannot write to standard output: %s", strerror(once->write_failure));
        return EXIT_OUTPUT;
    }
    return once->status;
}

static int replay(const once *once, const onelock_result *result)
{
    const options *options = once->run.options;
    if (options->verbose) {
        log_line(options->every_ms ? "\"%s\" is running, or began recently" : "\"%s\" has been done already",
                 options->words[0]);
    }
    if (options->every_ms) {
        int64_t age_ms = onelock_result_age_ms(result);
        if (age_ms > options->every_ms / 2) {
            log_line("warning: skipped \"%s\", because its last run began %s ago. If that run was late, this "
                     "period has none: --cron runs each scheduled time",
                     options->words[0], format_duration(age_ms).text);
        }
        return options->skip_status;
    }
    if (!onelock_result_kept(result)) {
        log_line("\"%s\" has been done, but its output was not kept: the limit is 512 KiB",
                 options->words[0]);
    }
    size_t size;
    const void *bytes = onelock_result_bytes(result, &size);
    /* Nothing is held now, so a signal may end the process while it waits for a slow reader. */
    signals_restore(&once->run.signals);
    fwrite(bytes, 1, size, stdout);
    return finish_output(0);
}

static int exit_status(const once *once, const onelock_result *result, const onelock_error *error)
{
    const run *run = &once->run;
    if (once->watcher.signal) {
        return EXIT_SIGNAL_BASE + once->watcher.signal;
    }
    if (onelock_result_ran(result)) {
        return status_after_run(once, error);
    }
    if (error->status == ONELOCK_OK || (error->status == ONELOCK_BUSY && run->options->every_ms)) {
        return replay(once, result);
    }
    if (error->status == ONELOCK_UNAVAILABLE && run->options->every_ms) {
        log_line("this run is skipped, because --every does not wait for the store; --cron does");
    }
    if (error->status != ONELOCK_BUSY) {
        return log_failure(error);
    }
    if (run_logs_waits(run)) {
        if (!once->watcher.holders_logged) {
            run_log_holders(run);
        }
        log_failure(error);
    }
    return run->options->busy_status;
}

static int call_library(once *once)
{
    run *run = &once->run;
    const options *options = run->options;
    int64_t wait_ms = options->wait_ms ? options->wait_ms : ONELOCK_NO_WAIT;
    run->may_log_outage = options->wait_ms && !options->every_ms;
    once->wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    once->watcher.logs_holders = run->may_log_outage && run_logs_waits(run);
    int status = once->wakeup_fd < 0 ? log_system_failure("cannot start") : watcher_start(&once->watcher);
    if (status != 0) {
        return status;
    }
    if (!options->every_ms) {
        warn_of_deadlock(options, run->store);
    }
    char name[ONELOCK_LABEL_MAX + 1];
    const onelock_once_options *settings =
        ONELOCK_ONCE_OPTIONS(.wait_ms = options->every_ms ? 0 : wait_ms, .keep_ms = options->keep_ms,
                             .label = run_label(run, name), .canceller = once->watcher.canceller,
                             .fingerprint = options->fingerprint, .at_most_once = options->at_most_once,
                             .every_ms = options->every_ms);
    onelock_result *result;
    onelock_error error;
    run_once(once, settings, &result, &error);
    watcher_stop(&once->watcher);
    status = exit_status(once, result, &error);
    onelock_result_free(result);
    return status;
}

int once_main(const options *options)
{
    if (options->cron) {
        return once_cron_main(options);
    }
    once once = {.run.options = options};
    int status = run_begin(&once.run);
    status = status || !options->every_ms ? status : run_check_command(&once.run);
    status = status ? status : watcher_init(&once.watcher, &once.run);
    status = status ? status : call_library(&once);
    onelock_canceller_free(once.watcher.canceller);
    return run_end(&once.run, status);
}
