/* What the cases of the jobs suite share. */
#ifndef ONELOCK_TESTS_JOBS_FIXTURE_H
#define ONELOCK_TESTS_JOBS_FIXTURE_H

#include "harness/runner.h"
#include "servers/sql_server.h"

#include <onelock/jobs.h>
#include <sqlite3.h>

/* Each case begins with this, which gives it a prefix, and so a queue, of its own. */
onelock_store *open_queue(const char *options);

/* For more handles on the same queue. */
text queue_options(const char *options);

/* A connection of the test's own to a file store's jobs. */
sqlite3 *open_jobs_file(onelock_store *store);

int64_t add(onelock_store *store, const onelock_new_job *job);
int64_t add_text(onelock_store *store, const char *type, const char *payload);

/* Their payloads are their indexes, from 0. */
void add_many(onelock_store *store, const char *type, size_t count);

/* Without its string. */
onelock_job_counts counts_of(onelock_store *store, const char *type);

void ignore_counts(const onelock_job_counts *counts, void *data);

typedef struct job_copy {
    onelock_job job; /* without its strings */
    text worker;
    text error;
} job_copy;

job_copy show(onelock_store *store, int64_t id);

/* A dispatcher on a thread of its own, and what it has reported. */
typedef struct fixture {
    onelock_dispatcher *dispatcher;
    pthread_t thread;
    onelock_error result;
    atomic_int events[ONELOCK_DISPATCH_HANDED_BACK + 1];
    _Atomic int64_t retry_ms[8]; /* after each attempt */
    _Atomic int64_t backoff_ms;  /* after the last store error */
    atomic_int runs;
    atomic_int running;
    atomic_bool latch_open;
} fixture;

/* Handlers get the fixture as their data. It is never freed, so a case that fails leaves it usable. */
fixture *fixture_new(onelock_store *store, const onelock_dispatcher_options *options);
void fixture_handle(fixture *fixture, const char *type, onelock_handler_fn handler);
void fixture_start(fixture *fixture);

/* All three, for the type "t". */
fixture *fixture_open(onelock_store *store, const onelock_dispatcher_options *options,
                      onelock_handler_fn handler);

/* Each waits for the run's end, and gives its result. */
onelock_status fixture_await(fixture *fixture);
onelock_status fixture_stop(fixture *fixture, int64_t grace_ms);

/* Handlers. The second waits for the fixture's latch, or to be told to give up. */
onelock_status succeed(const onelock_job *job, void *data, onelock_error *error);
onelock_status wait_for_latch(const onelock_job *job, void *data, onelock_error *error);

#endif
