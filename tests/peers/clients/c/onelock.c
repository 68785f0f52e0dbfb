#include "client.h"

#include <onelock/jobs.h>
#include <stdatomic.h>

static onelock_store *store;

static void check(onelock_status status, const onelock_error *error)
{
    if (status != ONELOCK_OK) {
        errx(1, "%s", error->message);
    }
}

static void open_store(const char *url)
{
    onelock_error error;
    check(onelock_open(url, NULL, &store, &error), &error);
}

static void *acquire(const char *key, bool wait)
{
    onelock_lock *lock;
    onelock_error error;
    onelock_status status =
        onelock_acquire(store, key, ONELOCK_OPTIONS(.wait_ms = wait ? ONELOCK_FOREVER : 0), &lock, &error);
    check(status == ONELOCK_BUSY ? ONELOCK_OK : status, &error);
    return lock;
}

static void release(const char *key, void *lock)
{
    onelock_error error;
    if (onelock_release(lock, &error) != ONELOCK_OK) {
        errx(1, "%s: %s", key, error.message);
    }
}

static void close_store(void)
{
    onelock_close(store);
}

const client onelock_client = {"onelock", open_store, acquire, release, .close = close_store};

#define JOB_TYPE "empty"

static void add(int64_t count)
{
    enum {
        AT_ONCE = 1000
    };
    static onelock_new_job jobs[AT_ONCE];
    for (size_t i = 0; i < AT_ONCE; i++) {
        jobs[i] = *ONELOCK_NEW_JOB(.type = JOB_TYPE);
    }
    onelock_error error;
    for (; count > 0; count -= AT_ONCE) {
        check(onelock_jobs_add(store, jobs, (size_t)(count < AT_ONCE ? count : AT_ONCE), NULL, &error),
              &error);
    }
}

typedef struct work_state {
    onelock_dispatcher *dispatcher;
    int64_t wanted;
    _Atomic int64_t ran;
} work_state;

static onelock_status count_job(const onelock_job *job, void *data, onelock_error *error)
{
    (void)job;
    (void)error;
    work_state *state = data;
    if (++state->ran == state->wanted) {
        onelock_dispatcher_stop(state->dispatcher, ONELOCK_FOREVER);
    }
    return ONELOCK_OK;
}

static int64_t work(int64_t count, int64_t batch)
{
    work_state state = {.wanted = count};
    onelock_error error;
    check(onelock_dispatcher_new(store, ONELOCK_DISPATCHER_OPTIONS(.most_workers = (size_t)batch),
                                 &state.dispatcher, &error),
          &error);
    check(onelock_dispatcher_handle(state.dispatcher, JOB_TYPE, count_job, &state, &error), &error);
    check(onelock_dispatcher_run(state.dispatcher, &error), &error);
    onelock_dispatcher_free(state.dispatcher);
    return state.ran;
}

static void copy_done(const onelock_job_counts *counts, void *done)
{
    *(int64_t *)done = counts->done;
}

static int64_t count_done(void)
{
    int64_t done = 0;
    onelock_error error;
    check(onelock_jobs_count(store, JOB_TYPE, copy_done, &done, &error), &error);
    return done;
}

static const queue onelock_queue = {add, work, count_done};
const client onelock_jobs_client = {"onelock-jobs", open_store, .close = close_store,
                                    .queue = &onelock_queue};
