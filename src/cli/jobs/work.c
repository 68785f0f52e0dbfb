/* jobs work: the dispatcher has its own thread, and the main thread receives the signals. */
#include "format.h"
#include "jobs/processes.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define FAILED_KEPT_MS (30 * 86400000LL)

enum {
    DEFAULT_WORKERS = 5
};

typedef struct worker {
    signals signals;
    processes processes;
    onelock_error result;
    atomic_bool finished;
} worker;

static void log_outcome(const onelock_dispatch_event *event)
{
    const onelock_job *job = event->job;
    char name[256];
    snprintf(name, sizeof name, "job %" PRId64 " (%s)", job->id, job->type);
    switch (event->kind) {
    case ONELOCK_DISPATCH_DONE:
        log_line("%s done in %.3fs", name, (double)event->run_us / 1e6);
        break;
    case ONELOCK_DISPATCH_RETRYING:
        log_line("%s attempt %d failed, retrying in %s: %s", name, job->attempt,
                 format_duration(event->retry_ms).text, event->message);
        break;
    case ONELOCK_DISPATCH_FAILED:
        log_line("%s failed permanently at attempt %d: %s", name, job->attempt, event->message);
        break;
    case ONELOCK_DISPATCH_REJECTED:
        log_line("%s attempt %d was rejected: the job was cancelled, or its claim had run out", name,
                 job->attempt);
        break;
    default:
        log_line("%s handed back", name);
    }
}

static void log_event(const onelock_dispatch_event *event, void *data)
{
    (void)data;
    if (event->job) {
        log_outcome(event);
    } else if (event->kind == ONELOCK_DISPATCH_STORE_ERROR) {
        log_line("store error, trying again in %s: %s", format_duration(event->retry_ms).text,
                 event->message);
    } else {
        log_line("dispatcher %s %s", event->dispatcher,
                 event->kind == ONELOCK_DISPATCH_STARTED ? "started" : "stopped");
    }
}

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
            log_line("stopping: running jobs get %s", format_duration(grace_ms).text);
            onelock_dispatcher_stop(worker->processes.dispatcher, grace_ms);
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
                                   .drain = options->drain, .on_event = log_event);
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
    if (!processes_begin(processes, workers, onelock_store_ttl_ms(store)) ||
        (errno = pthread_create(&thread, NULL, dispatch, worker))) {
        return log_system_failure("cannot start");
    }
    handle_signals(worker, options->grace_ms);
    pthread_join(thread, NULL);
    if (processes->exec_failure) {
        log_line("cannot run %s: %s", options->command[0], strerror(processes->exec_failure));
        return status_for_exec_failure(processes->exec_failure);
    }
    return worker->result.status == ONELOCK_OK ? 0 : log_failure(&worker->result);
}

int jobs_work_main(const options *options)
{
    worker worker = {.processes = {.command = options->command, .signals = &worker.signals}};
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
