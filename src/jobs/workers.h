/* A pool of threads that grows with its errands, and shrinks when they rest. */
#ifndef ONELOCK_JOBS_WORKERS_H
#define ONELOCK_JOBS_WORKERS_H

#include "base/thread.h"

#include <stdatomic.h>
#include <sys/queue.h>

typedef struct errand {
    void (*run)(struct errand *errand);
    STAILQ_ENTRY(errand) link;
    atomic_bool finished; /* then the pool has let go of it */
} errand;

typedef struct workers {
    size_t least;
    size_t most;
    nanos idle_time;
    int bell; /* an eventfd, rung when an errand finishes, unless workers_await is there to see it */

    pthread_mutex_t mutex; /* guards the rest, so briefly that spinning beats sleeping */
    pthread_cond_t has_errand;
    pthread_cond_t changed;
    STAILQ_HEAD(, errand) errands;
    size_t sleepers;
    bool waking;            /* a thread has been signalled or started, and has not yet run */
    bool errands_are_quick; /* the last one was */
    size_t threads;
    size_t unfinished;
    size_t awaited; /* the number of unfinished errands that workers_await wants, or SIZE_MAX */
    bool ending;
    bool has_leaver;
    pthread_t leaver; /* the last thread to end, which the next joins */
} workers;

/* Returns 0 or an errno value. workers_end follows either way, when no errand is left. */
int workers_begin(workers *workers, size_t least, size_t most, nanos idle_time, int bell);
void workers_end(workers *workers);

/* The errands that were given begin with this call at the latest. It waits, until the deadline, for as many
 * to finish. */
void workers_give(workers *workers, errand *errand);
void workers_await(workers *workers, size_t given, nanos deadline);

#endif
