#include "jobs/workers.h"

#include <sys/eventfd.h>

/* Errands shorter than this are over before another thread could wake to share them. */
#define QUICK_ERRAND (5 * MICROSECOND)

static int add_thread(workers *workers);

/* One at a time, and each wakes or starts the next, so that quick errands are done by few threads. */
static void wake_one(workers *workers)
{
    if (workers->waking || STAILQ_EMPTY(&workers->errands)) {
        return;
    }
    if (workers->sleepers > 0) {
        workers->waking = true;
        pthread_cond_signal(&workers->has_errand);
    } else if (workers->threads < workers->most) {
        workers->waking = add_thread(workers) == 0; /* without it, the errand waits for one of the others */
    }
}

/* NULL when this thread is to end. */
static errand *next_errand(workers *workers, nanos now)
{
    nanos idle_ends = now + workers->idle_time;
    for (bool patient = true; STAILQ_EMPTY(&workers->errands);) {
        bool spare = workers->threads > workers->least;
        if (workers->ending || (spare && !patient)) {
            return NULL;
        }
        workers->sleepers++;
        patient = wait_until(&workers->has_errand, &workers->mutex, spare ? idle_ends : NEVER);
        workers->sleepers--;
        workers->waking = false;
    }
    errand *errand = STAILQ_FIRST(&workers->errands);
    STAILQ_REMOVE_HEAD(&workers->errands, link);
    /* Should this one be slow after all, workers_await wakes the next. */
    if (!workers->errands_are_quick || workers->awaited == SIZE_MAX) {
        wake_one(workers);
    }
    return errand;
}

static void *work(void *argument)
{
    workers *workers = argument;
    pthread_mutex_lock(&workers->mutex);
    workers->waking = false;
    nanos now = clock_now();
    for (errand *errand; (errand = next_errand(workers, now));) {
        pthread_mutex_unlock(&workers->mutex);
        nanos began = clock_now();
        errand->run(errand);
        now = clock_now();
        pthread_mutex_lock(&workers->mutex);
        workers->errands_are_quick = now - began < QUICK_ERRAND;
        errand->finished = true;
        if (--workers->unfinished == workers->awaited) {
            pthread_cond_signal(&workers->changed);
        } else if (workers->awaited == SIZE_MAX) {
            eventfd_write(workers->bell, 1);
        }
    }
    bool has_leaver = workers->has_leaver;
    pthread_t leaver = workers->leaver;
    workers->has_leaver = true;
    workers->leaver = pthread_self();
    workers->threads--;
    pthread_cond_signal(&workers->changed);
    pthread_mutex_unlock(&workers->mutex);
    if (has_leaver) {
        pthread_join(leaver, NULL);
    }
    return NULL;
}

static int add_thread(workers *workers)
{
    int failure = thread_start(&(pthread_t){0}, "onelock-worker", work, workers);
    workers->threads += !failure;
    return failure;
}

int workers_begin(workers *workers, size_t least, size_t most, nanos idle_time, int bell)
{
    *workers = (struct workers){least,
                                most,
                                idle_time,
                                bell,
                                PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                                PTHREAD_COND_INITIALIZER,
                                PTHREAD_COND_INITIALIZER,
                                .awaited = SIZE_MAX};
    STAILQ_INIT(&workers->errands);
    int failure = 0;
    pthread_mutex_lock(&workers->mutex);
    while (!failure && workers->threads < least) {
        failure = add_thread(workers);
    }
    pthread_mutex_unlock(&workers->mutex);
    return failure;
}

void workers_end(workers *workers)
{
    pthread_mutex_lock(&workers->mutex);
    workers->ending = true;
    pthread_cond_broadcast(&workers->has_errand);
    while (workers->threads > 0) {
        pthread_cond_wait(&workers->changed, &workers->mutex);
    }
    pthread_mutex_unlock(&workers->mutex);
    if (workers->has_leaver) {
        pthread_join(workers->leaver, NULL);
    }
}

void workers_give(workers *workers, errand *errand)
{
    pthread_mutex_lock(&workers->mutex);
    STAILQ_INSERT_TAIL(&workers->errands, errand, link);
    workers->unfinished++;
    pthread_mutex_unlock(&workers->mutex);
}

void workers_await(workers *workers, size_t given, nanos deadline)
{
    pthread_mutex_lock(&workers->mutex);
    wake_one(workers);
    workers->awaited = workers->unfinished > given ? workers->unfinished - given : 0;
    while (workers->unfinished > workers->awaited &&
           wait_until(&workers->changed, &workers->mutex, deadline)) {
    }
    workers->awaited = SIZE_MAX;
    wake_one(workers);
    pthread_mutex_unlock(&workers->mutex);
}
