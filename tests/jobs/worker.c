/* job_worker URL LEDGER WORKERS [drain]: dispatches the type "t". */
#include "jobs/ledger.h"

#include <fcntl.h>
#include <onelock/jobs.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static onelock_status handle(const onelock_job *job, void *data, onelock_error *error)
{
    ledger *ledger = data;
    ledger->runs[strtol(job->payload, NULL, 10)]++;
    ledger->total_runs++;
    if (strstr(job->payload, "die")) {
        while (!ledger->may_die && onelock_job_check(job, 1, error) == ONELOCK_OK) {
        }
        raise(SIGKILL);
    }
    if (strstr(job->payload, "stay")) {
        ledger->told = onelock_job_check(job, ONELOCK_FOREVER, error);
    }
    return ONELOCK_OK;
}

static void note(const onelock_dispatch_event *event, void *data)
{
    ledger *ledger = data;
    if (event->kind == ONELOCK_DISPATCH_DONE) {
        ledger->endings[strtol(event->job->payload, NULL, 10)]++;
    }
    ledger->rejections += event->kind == ONELOCK_DISPATCH_REJECTED;
}

int main(int argc, char **argv)
{
    ledger *ledger = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, open(argv[2], O_RDWR), 0);
    onelock_store *store = NULL;
    onelock_dispatcher *dispatcher = NULL;
    onelock_error error = {ONELOCK_INVALID, "no ledger"};
    const onelock_dispatcher_options *options =
        ONELOCK_DISPATCHER_OPTIONS(.most_workers = strtoul(argv[3], NULL, 10), .drain = argc > 4,
                                   .rest_ms = 100, .max_backoff_ms = 200, .on_event = note,
                                   .on_event_data = ledger);
    bool failed = ledger == MAP_FAILED || onelock_open(argv[1], NULL, &store, &error) ||
                  onelock_dispatcher_new(store, options, &dispatcher, &error) ||
                  onelock_dispatcher_handle(dispatcher, "t", handle, ledger, &error) ||
                  onelock_dispatcher_run(dispatcher, &error);
    if (failed) {
        fprintf(stderr, "job_worker: %s\n", error.message);
    }
    onelock_dispatcher_free(dispatcher);
    onelock_close(store);
    return failed;
}
