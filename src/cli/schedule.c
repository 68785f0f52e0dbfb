/* onelock once --cron, and onelock schedule. */
#include "format.h"
#include "watcher.h"

#include <unistd.h>

typedef struct scheduler {
    run run;
    watcher watcher;
    onelock_schedule *schedule;
} scheduler;

typedef onelock_status start_fn(onelock_schedule *schedule, const onelock_run **run, onelock_error *error);

/* Runs the command, and records how it ended. Returns the exit status. */
static int run_command(scheduler *scheduler, const onelock_run *scheduled)
{
    run *run = &scheduler->run;
    run->command_started = run->stopped = run->loss_logged = false;
    tail errors = {0};
    capture capture;
    int status;
    if (scheduler->watcher.signal) {
        status = EXIT_SIGNAL_BASE + scheduler->watcher.signal;
    } else if (!capture_begin(&capture, STDERR_FILENO, tail_keep, &errors)) {
        status = log_system_failure("cannot prepare to read the command's errors");
    } else {
        run->lock = onelock_schedule_lock(scheduler->schedule);
        run->capture = &capture;
        run->scheduled = scheduled;
        status = run_supervise(run);
        run->capture = NULL;
        capture_end(&capture);
    }
    status = run->stopped ? EXIT_LOST : status;
    onelock_error error;
    onelock_status recorded = (run->command_started ? onelock_schedule_finish : onelock_schedule_give_back)(
        scheduler->schedule, status, tail_text(&errors, ONELOCK_RUN_MESSAGE_MAX), &error);
    if (recorded == ONELOCK_OK || (recorded == ONELOCK_LOST && run->loss_logged)) {
        return recorded == ONELOCK_OK ? status : EXIT_LOST;
    }
    log_line("the end of the run could not be recorded, so it counts as interrupted");
    int failure = log_failure(&error);
    return status && recorded != ONELOCK_LOST ? status : failure;
}

/* Returns 0, and sets *scheduled if there is a run to do; or else returns the exit status. */
static int await_run(scheduler *scheduler, start_fn *start, const onelock_run **scheduled)
{
    run *run = &scheduler->run;
    *scheduled = NULL;
    run->may_log_outage = run->options->wait_ms != 0;
    int status = watcher_start(&scheduler->watcher);
    if (status != 0) {
        return status;
    }
    onelock_error error;
    start(scheduler->schedule, scheduled, &error);
    watcher_stop(&scheduler->watcher);
    if (*scheduled) {
        if (run->options->verbose) {
            log_line("running \"%s\" for %s, attempt %d", run->options->words[0],
                     format_time((*scheduled)->scheduled_ms).text, (*scheduled)->attempt);
        }
        return 0;
    }
    if (scheduler->watcher.signal) {
        return EXIT_SIGNAL_BASE + scheduler->watcher.signal;
    }
    if (error.status == ONELOCK_BUSY) {
        log_line("\"%s\" was not run, because its key stayed busy", run->options->words[0]);
        run_log_holders(run);
        return run->options->busy_status;
    }
    if (error.status == ONELOCK_OK && run->options->verbose) {
        log_line("skipped: another caller has taken this scheduled time of \"%s\"", run->options->words[0]);
    }
    return error.status == ONELOCK_OK ? run->options->skip_status : log_failure(&error);
}

static int run_due_time(scheduler *scheduler)
{
    const onelock_run *scheduled;
    int status = await_run(scheduler, onelock_schedule_start_due, &scheduled);
    return scheduled ? run_command(scheduler, scheduled) : status;
}

static int run_each_time(scheduler *scheduler)
{
    run *run = &scheduler->run;
    for (;;) {
        const onelock_run *scheduled;
        int status = await_run(scheduler, onelock_schedule_start_next, &scheduled);
        if (!scheduled) {
            return status;
        }
        status = run_command(scheduler, scheduled);
        signals_remove_job_control(&run->signals);
        if (scheduler->watcher.signal || run->asked_to_end || run->keyboard_signal || run->exec_failed) {
            return status;
        }
        if (status != 0) {
            log_line("the run of \"%s\" for %s ended with status %d", run->options->words[0],
                     format_time(scheduled->scheduled_ms).text, status);
        }
    }
}

static int run_schedule(const options *options, int (*loop)(scheduler *scheduler))
{
    scheduler scheduler = {.run.options = options};
    run *run = &scheduler.run;
    int status = run_begin(run);
    status = status ? status : watcher_init(&scheduler.watcher, run);
    if (status == 0) {
        char name[ONELOCK_LABEL_MAX + 1];
        int64_t wait_ms = options->wait_ms == ONELOCK_FOREVER ? 0
                          : options->wait_ms                  ? options->wait_ms
                                                              : ONELOCK_NO_WAIT;
        const onelock_schedule_options *settings =
            ONELOCK_SCHEDULE_OPTIONS(.cron = options->cron, .zone = options->zone,
                                     .attempts = options->attempts, .wait_ms = wait_ms,
                                     .label = run_label(run, name), .canceller = scheduler.watcher.canceller);
        onelock_error error;
        onelock_schedule_new(run->store, options->words[0], settings, &scheduler.schedule, &error);
        status = scheduler.schedule ? run_check_command(run) : log_failure(&error);
    }
    status = status ? status : loop(&scheduler);
    onelock_schedule_free(scheduler.schedule);
    onelock_canceller_free(scheduler.watcher.canceller);
    return run_end(run, status);
}

int once_cron_main(const options *options)
{
    return run_schedule(options, run_due_time);
}

int schedule_main(const options *options)
{
    return run_schedule(options, run_each_time);
}
