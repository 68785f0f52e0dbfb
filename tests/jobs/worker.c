/* job_worker URL RUN_LOG WORKERS [drain]: dispatches the type "t". */
#include "jobs/run_log.h"

#include <fcntl.h>
#include <onelock/jobs.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static onelock_status handle(const onelock_job *job, void *data, onelock_error *error)
{
    run_log *run_log = data;
    run_log->runs[strtol(job->payload, NULL, 10)]++;
    run_log->total_runs++;
    if (strstr(job->payload, "die")) {
        while (!run_log->may_die && onelock_job_check(job, 1, error) == ONELOCK_OK) {
        }
        raise(SIGKILL);
    }
    if (strstr(job->payload, "stay")) {
        run_log->told = onelock_job_check(job, ONELOCK_FOREVER, error);
    }
    return ONELOCK_OK;
}

static void note(const onelock_dispatch_event *event, void *data)
{
    run_log *run_log = data;
    if (event->kind == ONELOCK_DISPATCH_DONE) {
        run_log->endings[strtol(event->job->payload, NULL, 10)]++;
    }
    run_log->rejections += event->kind == ONELOCK_DISPATCH_REJECTED;
}

int main(int argc, char **argv)
{
    run_log *run_log =
        mmap(NULL, sizeof *run_log, PROT_READ | PROT_WRITE, MAP_SHARED, open(argv[2], O_RDWR), 0);
    onelock_store *store = NULL;
    onelock_dispatcher *dispatcher = NULL;
    onelock_error error = {ONELOCK_INVALID, "no run_log"};
    const onelock_dispatcher_options *options =
        ONELOCK_DISPATCHER_OPTIONS(.most_workers = strtoul(argv[3], NULL, 10), .refill_below = 1,
                                   .drain = argc > 4, .rest_ms = 100, .max_backoff_ms = 200, .on_event = note,
                                   .on_event_data = run_log);
    bool failed = run_log == MAP_FAILED || onelock_open(argv[1], NULL, &store, &error) ||
                  onelock_dispatcher_new(store, options, &dispatcher, &error) ||
                  onelock_dispatcher_handle(dispatcher, "t", handle, run_log, &error) ||
                  onelock_dispatcher_run(dispatcher, &error);
    if (failed) {
        fprintf(stderr, "job_worker: %s\n", error.message);
    }
    onelock_dispatcher_free(dispatcher);
    onelock_close(store);
    return failed;
}
