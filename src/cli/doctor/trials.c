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

typedef struct subject {
    onelock_store *store;
    onelock_store *rival; /* another handle on the same store */
    char key[48];
} subject;

static onelock_status misbehaves(onelock_error *error, const char *how)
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

static onelock_status try_exclusion(const subject *subject, onelock_error *error)
{
    onelock_lock *lock;
    if (onelock_acquire(subject->store, subject->key, ONELOCK_OPTIONS(.label = "doctor"), &lock, error) !=
        ONELOCK_OK) {
        return error->status;
    }
    uint64_t first = onelock_token(lock);
    uint64_t second = 0;
    if (take_and_release(subject->rival, subject->key, 0, &second, error) != ONELOCK_BUSY) {
        onelock_release(lock, NULL);
        return second ? misbehaves(error, "two handles held one key at once") : error->status;
    }
    if (onelock_release(lock, error) != ONELOCK_OK ||
        take_and_release(subject->rival, subject->key, WAIT_MS, &second, error) != ONELOCK_OK) {
        return error->status;
    }
    return second > first ? ONELOCK_OK : misbehaves(error, "a later grant had no higher token");
}

static int64_t now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static int by_size(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

/* Half of the median lock and unlock. */
static int64_t time_round_trip(const subject *subject, onelock_error *error)
{
    int64_t pairs[TIMED_PAIRS] = {0};
    for (size_t i = 0; i < TIMED_PAIRS && error->status == ONELOCK_OK; i++) {
        int64_t began = now_us();
        take_and_release(subject->store, subject->key, WAIT_MS, &(uint64_t){0}, error);
        pairs[i] = now_us() - began;
    }
    qsort(pairs, TIMED_PAIRS, sizeof *pairs, by_size);
    return (pairs[TIMED_PAIRS / 2] + 1) / 2;
}

static void try_renewal(const subject *subject, onelock_error *error)
{
    onelock_lock *lock;
    if (onelock_acquire(subject->store, subject->key, ONELOCK_OPTIONS(.wait_ms = WAIT_MS, .label = "doctor"),
                        &lock, error) != ONELOCK_OK) {
        return;
    }
    /* Twice, because a proxy may pass on only the first request of a stream. */
    if (onelock_renew(lock, error) == ONELOCK_OK) {
        onelock_renew(lock, error);
    }
    onelock_release(lock, NULL);
}

static bool give_answer(const onelock_lock *lock, onelock_result *result, void *answer)
{
    (void)lock;
    return onelock_result_append(result, answer, strlen(answer));
}

static void try_result(const subject *subject, onelock_error *error)
{
    const onelock_once_options *options =
        ONELOCK_ONCE_OPTIONS(.wait_ms = WAIT_MS, .keep_ms = KEEP_MS, .label = "doctor");
    onelock_result *replay = NULL;
    if (onelock_once(subject->store, subject->key, options, give_answer, "first", NULL, error) ==
            ONELOCK_OK &&
        onelock_once(subject->rival, subject->key, options, give_answer, "second", &replay, error) ==
            ONELOCK_OK &&
        strcmp(onelock_result_bytes(replay, NULL), "first") != 0) {
        misbehaves(error, "a duplicate did not get the result that had just been stored");
    }
    onelock_result_free(replay);
    onelock_forget(subject->store, subject->key, NULL, error->status == ONELOCK_OK ? error : NULL);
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

static void note_job_event(const onelock_dispatch_event *event, void *data)
{
    job_trial *trial = data;
    trial->done |= event->kind == ONELOCK_DISPATCH_DONE;
    if (event->kind == ONELOCK_DISPATCH_STORE_ERROR) {
        misbehaves(&trial->store_error, event->message);
        onelock_dispatcher_stop(trial->dispatcher, 0);
    }
}

/* Also prunes the type's jobs that ended over a millisecond ago. */
static onelock_status drain_jobs(const subject *subject, job_trial *trial, onelock_error *error)
{
    const onelock_dispatcher_options *options =
        ONELOCK_DISPATCHER_OPTIONS(.name = "doctor", .most_workers = 1, .keep_ms = 1, .drain = true,
                                   .on_event = note_job_event, .on_event_data = trial);
    if (onelock_dispatcher_new(subject->store, options, &trial->dispatcher, error) == ONELOCK_OK &&
        onelock_dispatcher_handle(trial->dispatcher, subject->key, handle_job, NULL, error) == ONELOCK_OK &&
        onelock_dispatcher_run(trial->dispatcher, error) == ONELOCK_OK) {
        *error = trial->store_error;
    }
    onelock_dispatcher_free(trial->dispatcher);
    return error->status;
}

static void try_job(const subject *subject, onelock_error *error)
{
    job_trial trial = {0};
    if (onelock_jobs_add(subject->store, ONELOCK_NEW_JOB(.type = subject->key), 1, NULL, error) !=
            ONELOCK_OK ||
        drain_jobs(subject, &trial, error) != ONELOCK_OK) {
        return;
    }
    if (!trial.done) {
        misbehaves(error, "a job was added, but no worker could claim it");
        return;
    }
    nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
    drain_jobs(subject, &trial, error);
}

static onelock_error *begin_trial(trial *trial)
{
    trial->tried = true;
    return &trial->result;
}

static void try_all(const subject *subject, trials *trials)
{
    if (try_exclusion(subject, &trials->locking.result) == ONELOCK_OK) {
        trials->round_trip_us = time_round_trip(subject, &trials->locking.result);
    }
    if (trial_failed(&trials->locking)) {
        return;
    }
    try_renewal(subject, begin_trial(&trials->renewal));
    try_result(subject, begin_trial(&trials->results));
    if (trials->checkup && trials->checkup->has_job_table) {
        try_job(subject, begin_trial(&trials->jobs));
    }
}

void run_trials(const options *options, onelock_store *store, trials *trials)
{
    *trials = (struct trials){.locking.tried = true};
    /* A store that cannot be examined may still lock, unless it is away. */
    if (onelock_examine(store, &trials->checkup, &trials->examining) == ONELOCK_UNAVAILABLE) {
        trials->locking.result = trials->examining;
        return;
    }
    subject subject = {store, .rival = store};
    uint64_t random = 0;
    getentropy(&random, sizeof random);
    snprintf(subject.key, sizeof subject.key, "onelock-doctor:%016" PRIx64, random);
    /* Each handle on memory:// is a store of its own. */
    if (strncmp(onelock_store_name(store), "memory:", strlen("memory:")) == 0) {
        try_all(&subject, trials);
    } else if (onelock_open(options->store, ONELOCK_CONFIG(.ttl_ms = options->ttl_ms), &subject.rival,
                            &trials->locking.result) == ONELOCK_OK) {
        try_all(&subject, trials);
        onelock_close(subject.rival);
    }
}
