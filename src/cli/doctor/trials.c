#include "doctor/trials.h"

#include <inttypes.h>
#include <onelock/jobs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    TIMED_PAIRS = 9,
    WAIT_MS = 5000,
    KEEP_MS = 60000
};

typedef struct target {
    onelock_store *store;
    onelock_store *second_store; /* another handle on the same store */
    char key[48];
} target;

static onelock_status set_failure(onelock_error *error, const char *how)
{
    snprintf(error->message, sizeof error->message, "%s", how);
    return error->status = ONELOCK_UNAVAILABLE;
}

static onelock_status take_and_release(onelock_store *store, const char *key, int64_t wait_ms,
                                       uint64_t *token, onelock_error *error)
{
    onelock_lock *lock;
    onelock_status status =
        onelock_acquire(store, key, ONELOCK_OPTIONS(.wait_ms = wait_ms, .label = "doctor"), &lock, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    *token = onelock_token(lock);
    return onelock_release(lock, error);
}

static onelock_status try_exclusion(const target *target, onelock_error *error)
{
    onelock_lock *lock;
    if (onelock_acquire(target->store, target->key, ONELOCK_OPTIONS(.label = "doctor"), &lock, error) !=
        ONELOCK_OK) {
        return error->status;
    }
    uint64_t first = onelock_token(lock);
    uint64_t second = 0;
    if (take_and_release(target->second_store, target->key, 0, &second, error) != ONELOCK_BUSY) {
        onelock_release(lock, NULL);
        return second ? set_failure(error, "two handles held one key at once") : error->status;
    }
    if (onelock_release(lock, error) != ONELOCK_OK ||
        take_and_release(target->second_store, target->key, WAIT_MS, &second, error) != ONELOCK_OK) {
        return error->status;
    }
    return second > first ? ONELOCK_OK : set_failure(error, "a later grant had no higher token");
}

static int64_t now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static int compare_times(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

/* Half of the median time of an acquire and its release. */
static int64_t time_round_trip(const target *target, onelock_error *error)
{
    int64_t pairs[TIMED_PAIRS] = {0};
    for (size_t i = 0; i < TIMED_PAIRS && error->status == ONELOCK_OK; i++) {
        int64_t began = now_us();
        take_and_release(target->store, target->key, WAIT_MS, &(uint64_t){0}, error);
        pairs[i] = now_us() - began;
    }
    qsort(pairs, TIMED_PAIRS, sizeof *pairs, compare_times);
    return (pairs[TIMED_PAIRS / 2] + 1) / 2;
}

static void try_renewal(const target *target, onelock_error *error)
{
    onelock_lock *lock;
    if (onelock_acquire(target->store, target->key, ONELOCK_OPTIONS(.wait_ms = WAIT_MS, .label = "doctor"),
                        &lock, error) != ONELOCK_OK) {
        return;
    }
    /* Twice, because a proxy may pass on only the first request of a stream. */
    if (onelock_renew(lock, error) == ONELOCK_OK) {
        onelock_renew(lock, error);
    }
    onelock_release(lock, NULL);
}

static bool append_answer(const onelock_lock *lock, onelock_result *result, void *answer)
{
    (void)lock;
    return onelock_result_append(result, answer, strlen(answer));
}

static void try_result(const target *target, onelock_error *error)
{
    const onelock_once_options *options =
        ONELOCK_ONCE_OPTIONS(.wait_ms = WAIT_MS, .keep_ms = KEEP_MS, .label = "doctor");
    onelock_result *replay = NULL;
    if (onelock_once(target->store, target->key, options, append_answer, "first", NULL, error) ==
            ONELOCK_OK &&
        onelock_once(target->second_store, target->key, options, append_answer, "second", &replay, error) ==
            ONELOCK_OK &&
        strcmp(onelock_result_bytes(replay, NULL), "first") != 0) {
        set_failure(error, "a duplicate did not get the result that had just been stored");
    }
    onelock_result_free(replay);
    onelock_forget(target->store, target->key, NULL, error->status == ONELOCK_OK ? error : NULL);
}

typedef struct job_trial {
    onelock_dispatcher *dispatcher;
    bool done;
    onelock_error store_error;
} job_trial;

static onelock_status handle_job(const onelock_job *job, void *data, onelock_error *error)
{
    (void)job, (void)data, (void)error;
    return ONELOCK_OK;
}

static void on_job_event(const onelock_dispatch_event *event, void *data)
{
    job_trial *trial = data;
    trial->done |= event->kind == ONELOCK_DISPATCH_DONE;
    if (event->kind == ONELOCK_DISPATCH_STORE_ERROR) {
        set_failure(&trial->store_error, event->message);
        onelock_dispatcher_stop(trial->dispatcher, 0);
    }
}

/* Also prunes the type's jobs that ended over a millisecond ago. */
static onelock_status drain_jobs(const target *target, job_trial *trial, onelock_error *error)
{
    const onelock_dispatcher_options *options =
        ONELOCK_DISPATCHER_OPTIONS(.name = "doctor", .most_workers = 1, .keep_ms = 1, .drain = true,
                                   .on_event = on_job_event, .on_event_data = trial);
    if (onelock_dispatcher_new(target->store, options, &trial->dispatcher, error) == ONELOCK_OK &&
        onelock_dispatcher_handle(trial->dispatcher, target->key, handle_job, NULL, error) == ONELOCK_OK &&
        onelock_dispatcher_run(trial->dispatcher, error) == ONELOCK_OK) {
        *error = trial->store_error;
    }
    onelock_dispatcher_free(trial->dispatcher);
    return error->status;
}

static void try_job(const target *target, onelock_error *error)
{
    job_trial trial = {0};
    if (onelock_jobs_add(target->store, ONELOCK_NEW_JOB(.type = target->key), 1, NULL, error) != ONELOCK_OK ||
        drain_jobs(target, &trial, error) != ONELOCK_OK) {
        return;
    }
    if (!trial.done) {
        set_failure(error, "a job was added, but no worker could claim it");
        return;
    }
    nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
    drain_jobs(target, &trial, error);
}

static onelock_error *begin_trial(trial *trial)
{
    trial->tried = true;
    return &trial->result;
}

static void try_all(const target *target, trials *trials)
{
    if (try_exclusion(target, &trials->locking.result) == ONELOCK_OK) {
        trials->round_trip_us = time_round_trip(target, &trials->locking.result);
    }
    if (trial_failed(&trials->locking)) {
        return;
    }
    try_renewal(target, begin_trial(&trials->renewal));
    try_result(target, begin_trial(&trials->results));
    if (trials->checkup && trials->checkup->has_job_table) {
        try_job(target, begin_trial(&trials->jobs));
    }
}

void run_trials(const options *options, onelock_store *store, trials *trials)
{
    *trials = (struct trials){.locking.tried = true};
    /* After a failed checkup, locks may still work, unless the store is unavailable. */
    if (onelock_examine(store, &trials->checkup, &trials->checkup_error) == ONELOCK_UNAVAILABLE) {
        trials->locking.result = trials->checkup_error;
        return;
    }
    target target = {store, .second_store = store};
    uint64_t random = 0;
    getentropy(&random, sizeof random);
    snprintf(target.key, sizeof target.key, "onelock-doctor:%016" PRIx64, random);
    /* Each handle on memory:// is a store of its own. */
    if (strncmp(onelock_store_name(store), "memory:", strlen("memory:")) == 0) {
        try_all(&target, trials);
    } else if (onelock_open(options->store, ONELOCK_CONFIG(.ttl_ms = options->ttl_ms), &target.second_store,
                            &trials->locking.result) == ONELOCK_OK) {
        try_all(&target, trials);
        onelock_close(target.second_store);
    }
}
