#include "jobs/fixture.h"

static int queue_number;

text queue_options(const char *options)
{
    text all;
    format_text(&all, "prefix=q%d:&%s%s", queue_number, strstr(options, "timeout=") ? "" : "timeout=10s&",
                options);
    return all;
}

onelock_store *open_queue(const char *options)
{
    queue_number++;
    return open_store(queue_options(options).bytes);
}

sqlite3 *open_jobs_file(onelock_store *store)
{
    const char *path;
    sqlite3 *own;
    EXPECT(ONELOCK_OK, onelock_jobs_file(store, &path, &error));
    REQUIRE(sqlite3_open(path, &own) == SQLITE_OK);
    return own;
}

int64_t add(onelock_store *store, const onelock_new_job *job)
{
    onelock_receipt receipt;
    EXPECT(ONELOCK_OK, onelock_jobs_add(store, job, 1, &receipt, &error));
    REQUIRE(receipt.added && receipt.id > 0);
    return receipt.id;
}

int64_t add_text(onelock_store *store, const char *type, const char *payload)
{
    return add(store, ONELOCK_NEW_JOB(.type = type, .payload = payload, .payload_size = strlen(payload)));
}

void add_many(onelock_store *store, const char *type, size_t count)
{
    onelock_new_job *jobs = calloc(count, sizeof *jobs);
    char(*payloads)[24] = calloc(count, sizeof *payloads);
    REQUIRE(jobs && payloads);
    for (size_t i = 0; i < count; i++) {
        jobs[i] = *ONELOCK_NEW_JOB(.type = type, .payload = payloads[i],
                                   .payload_size = (size_t)sprintf(payloads[i], "%zu", i));
    }
    EXPECT(ONELOCK_OK, onelock_jobs_add(store, jobs, count, NULL, &error));
    free(payloads);
    free(jobs);
}

static void copy_counts(const onelock_job_counts *counts, void *copy)
{
    *(onelock_job_counts *)copy = *counts;
}

onelock_job_counts counts_of(onelock_store *store, const char *type)
{
    onelock_job_counts counts = {0};
    EXPECT(ONELOCK_OK, onelock_jobs_count(store, type, copy_counts, &counts, &error));
    return counts;
}

void ignore_counts(const onelock_job_counts *counts, void *data)
{
    (void)counts;
    (void)data;
}

static void copy_job(const onelock_job *job, void *data)
{
    job_copy *copy = data;
    copy->job = *job;
    format_text(&copy->worker, "%s", job->worker);
    format_text(&copy->error, "%s", job->error);
}

job_copy show(onelock_store *store, int64_t id)
{
    job_copy copy = {0};
    EXPECT(ONELOCK_OK, onelock_jobs_show(store, id, copy_job, &copy, &error));
    return copy;
}

static void note_event(const onelock_dispatch_event *event, void *data)
{
    fixture *fixture = data;
    if (event->kind == ONELOCK_DISPATCH_RETRYING && event->job->attempt < (int)COUNT_OF(fixture->retry_ms)) {
        fixture->retry_ms[event->job->attempt] = event->retry_ms;
    } else if (event->kind == ONELOCK_DISPATCH_STORE_ERROR) {
        fixture->backoff_ms = event->retry_ms;
    }
    fixture->events[event->kind]++;
}

fixture *fixture_new(onelock_store *store, const onelock_dispatcher_options *options)
{
    static fixture fixtures[128];
    static size_t count;
    REQUIRE(count < COUNT_OF(fixtures));
    fixture *fixture = &fixtures[count++];
    onelock_dispatcher_options own = options ? *options : *ONELOCK_DISPATCHER_OPTIONS(.name = NULL);
    own.rest_ms = own.rest_ms ? own.rest_ms : 50;
    own.on_event = note_event;
    own.on_event_data = fixture;
    EXPECT(ONELOCK_OK, onelock_dispatcher_new(store, &own, &fixture->dispatcher, &error));
    return fixture;
}

void fixture_handle(fixture *fixture, const char *type, onelock_handler_fn handler)
{
    EXPECT(ONELOCK_OK, onelock_dispatcher_handle(fixture->dispatcher, type, handler, fixture, &error));
}

static void *dispatch(void *data)
{
    fixture *fixture = data;
    onelock_dispatcher_run(fixture->dispatcher, &fixture->result);
    return NULL;
}

void fixture_start(fixture *fixture)
{
    REQUIRE(pthread_create(&fixture->thread, NULL, dispatch, fixture) == 0);
}

fixture *fixture_open(onelock_store *store, const onelock_dispatcher_options *options,
                      onelock_handler_fn handler)
{
    fixture *fixture = fixture_new(store, options);
    fixture_handle(fixture, "t", handler);
    fixture_start(fixture);
    return fixture;
}

onelock_status fixture_await(fixture *fixture)
{
    EVENTUALLY(fixture->events[ONELOCK_DISPATCH_STOPPED] == 1);
    pthread_join(fixture->thread, NULL);
    onelock_dispatcher_free(fixture->dispatcher);
    return fixture->result.status;
}

onelock_status fixture_stop(fixture *fixture, int64_t grace_ms)
{
    onelock_dispatcher_stop(fixture->dispatcher, grace_ms);
    return fixture_await(fixture);
}

onelock_status succeed(const onelock_job *job, void *data, onelock_error *error)
{
    (void)job;
    (void)error;
    ((fixture *)data)->runs++;
    return ONELOCK_OK;
}

onelock_status wait_for_latch(const onelock_job *job, void *data, onelock_error *error)
{
    fixture *fixture = data;
    fixture->runs++;
    fixture->running++;
    onelock_status status = ONELOCK_OK;
    while (!fixture->latch_open && status == ONELOCK_OK) {
        status = onelock_job_check(job, 2, error);
    }
    fixture->running--;
    return status;
}
