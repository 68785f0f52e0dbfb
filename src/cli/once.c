/* onelock once. */
#include "capture.h"
#include "messages.h"
#include "run.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    LOG_WAIT_AFTER_MS = 100,
    /* After a signal, how long to wait for a request to a store that does not answer. */
    EXIT_TIMEOUT_MS = 500
};

typedef struct once {
    run run;
    onelock_canceller *canceller;
    int wakeup_fd;     /* an eventfd, by which the library ends a wait */
    pthread_t watcher; /* receives the signals while the main thread waits for the key */
    bool watching;
    atomic_bool wait_over;
    int signal;
    bool holders_logged;
    int status; /* the command's */
    int write_failure;
} once;

static void *watch_signals(void *argument)
{
    once *once = argument;
    run *run = &once->run;
    int64_t due = run_logs_waits(run) && run->options->wait_ms && !run->options->every_ms
                      ? now_ms() + LOG_WAIT_AFTER_MS
                      : 0;
    while (!once->wait_over) {
        int64_t left = due - now_ms();
        int number = signals_wait(&run->signals, !due ? -1 : left > 0 ? (int)left : 0);
        if (number && !once->signal) {
            once->signal = number;
            run_record_signal(run, number);
            onelock_cancel(once->canceller);
            due = now_ms() + EXIT_TIMEOUT_MS;
        } else if (due && now_ms() >= due && !once->wait_over) {
            if (once->signal) {
                _exit(EXIT_SIGNAL_BASE + once->signal);
            }
            due = 0;
            if (run->may_log_outage) {
                run_log_holders(run);
                once->holders_logged = true;
            }
        }
    }
    return NULL;
}

static void stop_watching(once *once)
{
    once->run.may_log_outage = false;
    if (once->watching) {
        once->wait_over = true;
        signals_wake(&once->run.signals);
        pthread_join(once->watcher, NULL);
        once->watching = false;
    }
}

static onelock_finding run_command(once *once, const onelock_lock *lock, onelock_result *result)
{
    run *run = &once->run;
    stop_watching(once);
    bool captures = !run->options->every_ms;
    capture capture;
    if (once->signal) {
        once->status = EXIT_SIGNAL_BASE + once->signal;
    } else if (captures && !capture_begin(&capture, result)) {
        once->status = log_system_failure("cannot prepare to read the command's output");
    } else {
        run->lock = lock;
        run->output = captures ? capture.pipe : NULL;
        once->status = run_supervise(run);
        if (captures) {
            capture_end(&capture);
            once->write_failure = capture.failure;
        }
    }
    /* A command that was stopped or killed may have done its work, or part of it. */
    bool interrupted = run->stopped || (run->lock && once->status > EXIT_SIGNAL_BASE);
    return interrupted ? ONELOCK_CANNOT_TELL : once->status == 0 ? ONELOCK_DONE : ONELOCK_NOT_DONE;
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
            step->outcome = run_command(once, step->lock, step->result);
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
        return 0;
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
    if (once->signal) {
        return EXIT_SIGNAL_BASE + once->signal;
    }
    if (onelock_result_ran(result)) {
        return status_after_run(once, error);
    }
    if (error->status == ONELOCK_OK || (error->status == ONELOCK_BUSY && run->options->every_ms)) {
        return replay(once, result);
    }
    if (error->status != ONELOCK_BUSY) {
        return log_failure(error);
    }
    if (run_logs_waits(run)) {
        if (!once->holders_logged) {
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
    onelock_error error;
    if (onelock_canceller_new(&once->canceller, &error) != ONELOCK_OK) {
        return log_failure(&error);
    }
    int64_t wait_ms = options->wait_ms ? options->wait_ms : ONELOCK_NO_WAIT;
    run->may_log_outage = options->wait_ms && !options->every_ms;
    once->wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (once->wakeup_fd < 0 || (errno = pthread_create(&once->watcher, NULL, watch_signals, once))) {
        return log_system_failure("cannot start");
    }
    once->watching = true;
    char name[ONELOCK_LABEL_MAX + 1];
    const onelock_once_options *settings =
        ONELOCK_ONCE_OPTIONS(.wait_ms = options->every_ms ? 0 : wait_ms, .keep_ms = options->keep_ms,
                             .label = run_label(run, name), .canceller = once->canceller,
                             .fingerprint = options->fingerprint, .at_most_once = options->at_most_once,
                             .every_ms = options->every_ms);
    onelock_result *result;
    run_once(once, settings, &result, &error);
    stop_watching(once);
    int status = exit_status(once, result, &error);
    onelock_result_free(result);
    return status;
}

int once_main(const options *options)
{
    once once = {.run.options = options};
    int status = run_begin(&once.run);
    if (status == 0) {
        status = call_library(&once);
    }
    onelock_canceller_free(once.canceller);
    return run_end(&once.run, status);
}
