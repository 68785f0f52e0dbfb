/* jobs work: the dispatcher has a thread, and the main one takes the signals. */
#include "jobs/processes.h"
#include "look.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define FAILED_KEPT_MS (30 * 86400000LL)

enum {
    USUAL_WORKERS = 5
};

typedef struct shift {
    signals signals;
    processes processes;
    onelock_error result;
    atomic_bool over;
} shift;

static void say_outcome(const onelock_dispatch_event *event)
{
    const onelock_job *job = event->job;
    char subject[256];
    snprintf(subject, sizeof subject, "job %" PRId64 " (%s)", job->id, job->type);
    switch (event->kind) {
    case ONELOCK_DISPATCH_DONE:
        say("%s done in %.3fs", subject, (double)event->run_us / 1e6);
        break;
    case ONELOCK_DISPATCH_RETRYING:
        say("%s attempt %d failed, retrying in %s: %s", subject, job->attempt, span_of(event->retry_ms).text,
            event->message);
        break;
    case ONELOCK_DISPATCH_FAILED:
        say("%s failed for good at attempt %d: %s", subject, job->attempt, event->message);
        break;
    case ONELOCK_DISPATCH_REJECTED:
        say("%s attempt %d was rejected: the job was cancelled, or its claim had run out", subject,
            job->attempt);
        break;
    default:
        say("%s handed back", subject);
    }
}

static void say_event(const onelock_dispatch_event *event, void *data)
{
    (void)data;
    if (event->job) {
        say_outcome(event);
    } else if (event->kind == ONELOCK_DISPATCH_STORE_ERROR) {
        say("store error, trying again in %s: %s", span_of(event->retry_ms).text, event->message);
    } else {
        say("dispatcher %s %s", event->dispatcher,
            event->kind == ONELOCK_DISPATCH_STARTED ? "started" : "stopped");
    }
}

static void *dispatch(void *data)
{
    shift *shift = data;
    onelock_dispatcher_run(shift->processes.dispatcher, &shift->result);
    shift->over = true;
    signals_nudge(&shift->signals);
    return NULL;
}

static void take_signals(shift *shift, int64_t grace_ms)
{
    while (!shift->over) {
        int number = signals_wait(&shift->signals, -1);
        if (number == SIGCHLD) {
            processes_reap(&shift->processes);
        } else if (number) {
            say("stopping: running jobs get %s", span_of(grace_ms).text);
            onelock_dispatcher_stop(shift->processes.dispatcher, grace_ms);
            grace_ms = 0;
        }
    }
}

static int work(const options *options, onelock_store *store, shift *shift)
{
    processes *processes = &shift->processes;
    size_t workers = options->workers ? options->workers : USUAL_WORKERS;
    const onelock_dispatcher_options *settings =
        ONELOCK_DISPATCHER_OPTIONS(.name = options->name, .most_workers = workers,
                                   .max_attempts = options->attempts, .retry_ms = options->retry_ms,
                                   .time_limit_ms = options->time_limit_ms, .keep_ms = options->keep_ms,
                                   .keep_failed_ms = options->keep_ms > FAILED_KEPT_MS ? options->keep_ms : 0,
                                   .drain = options->drain, .on_event = say_event);
    onelock_error error;
    onelock_status status = onelock_dispatcher_new(store, settings, &processes->dispatcher, &error);
    for (size_t i = 0; i < options->word_count && status == ONELOCK_OK; i++) {
        status = onelock_dispatcher_handle(processes->dispatcher, options->words[i], processes_run_job,
                                           processes, &error);
    }
    if (status != ONELOCK_OK) {
        return say_failure(&error);
    }
    pthread_t thread;
    if (!processes_begin(processes, workers, onelock_store_ttl_ms(store)) ||
        (errno = pthread_create(&thread, NULL, dispatch, shift))) {
        return say_system_failure("cannot start");
    }
    take_signals(shift, options->grace_ms);
    pthread_join(thread, NULL);
    if (processes->exec_failure) {
        say("cannot run %s: %s", options->command[0], strerror(processes->exec_failure));
        return status_for_exec_failure(processes->exec_failure);
    }
    return shift->result.status == ONELOCK_OK ? 0 : say_failure(&shift->result);
}

int jobs_work_main(const options *options)
{
    shift shift = {.processes = {.command = options->command, .signals = &shift.signals}};
    if (!signals_begin(&shift.signals)) {
        return say_system_failure("cannot start");
    }
    signals_add_children(&shift.signals);
    onelock_store *store = NULL;
    int status = open_store(options, NULL, NULL, &store);
    status = status ? status : work(options, store, &shift);
    processes_end(&shift.processes);
    onelock_dispatcher_free(shift.processes.dispatcher);
    onelock_close(store);
    return status;
}
