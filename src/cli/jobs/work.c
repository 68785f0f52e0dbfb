/* jobs work: the dispatcher has its own thread, and the main thread receives the signals. */
#include "format.h"
#include "jobs/processes.h"
#include "jobs/progress.h"
#include "nesting.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define FAILED_KEPT_MS (30 * 86400000LL)

enum {
    DEFAULT_WORKERS = 5
};

typedef struct worker {
    signals signals;
    processes processes;
    progress progress;
    onelock_error result;
    atomic_bool finished;
} worker;

static void *dispatch(void *data)
{
    worker *worker = data;
    onelock_dispatcher_run(worker->processes.dispatcher, &worker->result);
    worker->finished = true;
    signals_wake(&worker->signals);
    return NULL;
}

static void handle_signals(worker *worker, int64_t grace_ms)
{
    while (!worker->finished) {
        int number = signals_wait(&worker->signals, -1);
        if (number == SIGCHLD) {
            processes_reap(&worker->processes);
        } else if (number) {
            flockfile(stderr); /* so that this line comes before the dispatcher's last */
            onelock_dispatcher_stop(worker->processes.dispatcher, grace_ms);
            log_line("stopping: running jobs get %s", format_duration(grace_ms).text);
            funlockfile(stderr);
            grace_ms = 0;
        }
    }
}

static int work(const options *options, onelock_store *store, worker *worker)
{
    processes *processes = &worker->processes;
    size_t workers = (size_t)(options->workers ? options->workers : DEFAULT_WORKERS);
    const onelock_dispatcher_options *settings =
        ONELOCK_DISPATCHER_OPTIONS(.name = options->name, .most_workers = workers,
                                   .max_attempts = options->attempts, .retry_ms = options->retry_ms,
                                   .time_limit_ms = options->time_limit_ms, .keep_ms = options->keep_ms,
                                   .keep_failed_ms = options->keep_ms > FAILED_KEPT_MS ? options->keep_ms : 0,
                                   .drain = options->drain, .on_event = progress_on_event,
                                   .on_event_data = &worker->progress);
    onelock_error error;
    onelock_status status = onelock_dispatcher_new(store, settings, &processes->dispatcher, &error);
    for (size_t i = 0; i < options->word_count && status == ONELOCK_OK; i++) {
        status = onelock_dispatcher_handle(processes->dispatcher, options->words[i], processes_run_job,
                                           processes, &error);
    }
    if (status != ONELOCK_OK) {
        return log_failure(&error);
    }
    pthread_t thread;
    if (!export_store(options, store) || !processes_begin(processes, workers, onelock_store_ttl_ms(store))) {
        return log_system_failure("cannot start");
    }
    progress_begin(&worker->progress, options, store);
    if ((errno = pthread_create(&thread, NULL, dispatch, worker))) {
        return log_system_failure("cannot start");
    }
    handle_signals(worker, options->grace_ms);
    pthread_join(thread, NULL);
    progress_end(&worker->progress);
    if (processes->exec_failure) {
        return log_exec_failure(options->command[0], processes->exec_failure);
    }
    if (worker->result.status != ONELOCK_OK) {
        return log_failure(&worker->result);
    }
    return options->strict && worker->progress.failed + worker->progress.retrying > 0 ? EXIT_CHECK_FAILED : 0;
}

/* The shell's `read` fails on a line with no newline, so such a loop would skip the payload, and succeed. */
static void warn_of_read_loop(const options *options)
{
    for (char **word = options->command; *word && !options->add_newline; word++) {
        const char *loop = strstr(*word, "while ");
        if (loop && strstr(loop, " read ")) {
            log_line("warning: `while read` skips a payload that has no newline at its end: add --newline");
            return;
        }
    }
}

int jobs_work_main(const options *options)
{
    warn_of_read_loop(options);
    worker worker = {.processes = {.options = options, .signals = &worker.signals}};
    if (!signals_begin(&worker.signals)) {
        return log_system_failure("cannot start");
    }
    signals_add_children(&worker.signals);
    onelock_store *store = NULL;
    int status = open_store(options, NULL, NULL, &store);
    status = status ? status : work(options, store, &worker);
    processes_end(&worker.processes);
    onelock_dispatcher_free(worker.processes.dispatcher);
    onelock_close(store);
    return status;
}
