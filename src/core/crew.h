/* A queue of tasks, and a bounded number of threads for it that are started as they are needed. */
#ifndef ONELOCK_CORE_CREW_H
#define ONELOCK_CORE_CREW_H

#include <onelock.h>
#include <pthread.h>

enum {
    CREW_SIZE_MAX = 8
};

typedef struct task {
    struct task *next;
    void (*run)(struct task *task); /* for the crews that run their tasks one by one */
} task;

typedef void crew_work_fn(onelock_store *store, task **tasks, size_t count);

typedef struct crew_plan {
    const char *name;
    size_t size;  /* most threads */
    size_t batch; /* most tasks for one call of `work` */
    crew_work_fn *work;
} crew_plan;

typedef struct crew {
    onelock_store *store;
    const crew_plan *plan;
    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t work_waits;
    task *first;
    task *last;
    size_t queued;
    size_t started;
    size_t idle; /* of the threads started, those not at work */
    bool finishing;
    bool finished;
    pthread_t threads[CREW_SIZE_MAX];
} crew;

void crew_init(crew *crew, onelock_store *store, const crew_plan *plan);

/* False, with the task not queued, once the crew has finished. */
bool crew_submit(crew *crew, task *task);

/* Starts a thread if the queue needs one. The keeper calls it again when that has failed. */
void crew_staff(crew *crew);

/* Runs what is queued and ends the threads. One of them may be the caller. */
void crew_finish(crew *crew);

#endif
