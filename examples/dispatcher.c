/* Two types of job, one job that keeps failing, and a clean stop: at Ctrl-C, or when all have ended.
 * It runs on the default store, and on any mysql:// or postgres:// one in $ONELOCK_STORE. */
#include <inttypes.h>
#include <onelock/jobs.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

enum {
    GRACE_MS = 5000
};

static onelock_dispatcher *dispatcher;

static onelock_status send_mail(const onelock_job *job, void *data, onelock_error *error)
{
    (void)data;
    if (!strchr(job->payload, '@')) {
        snprintf(error->message, sizeof error->message, "\"%s\" is no address", job->payload);
        return ONELOCK_INVALID; /* no retry would help */
    }
    if (strstr(job->payload, "@full.")) {
        snprintf(error->message, sizeof error->message, "the mailbox is full");
        return ONELOCK_UNAVAILABLE;
    }
    return ONELOCK_OK;
}

/* Long work is done in steps, and stops when the claim is lost or the grace time is over. */
static onelock_status write_report(const onelock_job *job, void *data, onelock_error *error)
{
    (void)data;
    onelock_status status = ONELOCK_OK;
    for (int page = 0; page < 10 && status == ONELOCK_OK; page++) {
        status = onelock_job_check(job, 20, error); /* the wait simulates the work on one page */
    }
    return status;
}

static void print_event(const onelock_dispatch_event *event, void *unfinished)
{
    static const char *const words[] = {
        [ONELOCK_DISPATCH_STARTED] = "started",         [ONELOCK_DISPATCH_STOPPED] = "stopped",
        [ONELOCK_DISPATCH_STORE_ERROR] = "store error", [ONELOCK_DISPATCH_DONE] = "done",
        [ONELOCK_DISPATCH_RETRYING] = "retrying",       [ONELOCK_DISPATCH_FAILED] = "failed",
        [ONELOCK_DISPATCH_REJECTED] = "rejected",       [ONELOCK_DISPATCH_HANDED_BACK] = "handed back"};
    if (event->kind > ONELOCK_DISPATCH_HANDED_BACK) {
        return;
    }
    if (event->job) {
        printf("job %" PRId64 ", %s, attempt %d: ", event->job->id, event->job->type, event->job->attempt);
    }
    printf("%s%s%s\n", words[event->kind], *event->message ? ": " : "", event->message);
    if ((event->kind == ONELOCK_DISPATCH_DONE || event->kind == ONELOCK_DISPATCH_FAILED) &&
        --*(int *)unfinished == 0) {
        onelock_dispatcher_stop(dispatcher, GRACE_MS);
    }
}

static void stop(int number)
{
    (void)number;
    /* NOLINTNEXTLINE(bugprone-signal-handler): this call is safe in one */
    onelock_dispatcher_stop(dispatcher, GRACE_MS);
}

static onelock_new_job job_of(const char *type, const char *payload)
{
    return *ONELOCK_NEW_JOB(.type = type, .payload = payload, .payload_size = strlen(payload));
}

static onelock_status run(onelock_store *store, onelock_error *error)
{
    const onelock_new_job jobs[] = {
        job_of("example-mail", "sales@example.com"), job_of("example-mail", "sales"),
        job_of("example-mail", "sales@full.example.com"), job_of("example-report", "January"),
        job_of("example-report", "February")};
    int unfinished = sizeof jobs / sizeof *jobs;
    const onelock_dispatcher_options *options =
        ONELOCK_DISPATCHER_OPTIONS(.max_attempts = 3, .retry_ms = 100, .on_event = print_event,
                                   .on_event_data = &unfinished);
    if (onelock_jobs_add(store, jobs, (size_t)unfinished, NULL, error) ||
        onelock_dispatcher_new(store, options, &dispatcher, error) ||
        onelock_dispatcher_handle(dispatcher, "example-mail", send_mail, NULL, error) ||
        onelock_dispatcher_handle(dispatcher, "example-report", write_report, NULL, error)) {
        return error->status;
    }
    signal(SIGINT, stop);
    onelock_status status = onelock_dispatcher_run(dispatcher, error);
    signal(SIGINT, SIG_DFL);
    return status;
}

int main(void)
{
    onelock_store *store = NULL;
    onelock_error error;
    bool failed = onelock_open(NULL, NULL, &store, &error) || run(store, &error);
    if (failed) {
        fprintf(stderr, "dispatcher: %s\n", error.message);
    }
    onelock_dispatcher_free(dispatcher);
    onelock_close(store);
    return failed;
}
