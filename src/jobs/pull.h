/* The state of a dispatcher whose jobs a binding pulls. It takes the place of the thread pool. */
#ifndef ONELOCK_JOBS_PULL_H
#define ONELOCK_JOBS_PULL_H

#include "jobs/dispatcher.h"

typedef struct pull {
    onelock_wake_fn wake; /* NULL until the dispatcher has started */
    void *wake_data;
    bool with_events;
    pthread_t dispatcher_thread;
    pthread_t watcher_thread;
    int watcher_fd; /* an eventfd */

    /* For the thread that takes notices. */
    onelock_notice taken;
    pending_notice *taken_event;

    pthread_mutex_t mutex; /* guards the rest, and each attempt's `pulled` */
    TAILQ_HEAD(, pending_notice) notices;
    bool woken; /* `wake` has been called, and the binding has not yet taken every notice */
    LIST_HEAD(, attempt) running;
    uint64_t last_handle;
    nanos watch_at; /* when the watcher next checks the running jobs */

    /* The jobs that the current round has started, for pull_wait. */
    uint64_t last_earlier_handle;
    size_t unfinished_in_round;
    pthread_cond_t round_finished;

    bool has_ended;
    onelock_error result;
    pending_notice ended;
} pull;

/* ---- pull.c ---- */

/* These two need the mutex. */
void pull_post(pull *pull, pending_notice *notice, onelock_notice_kind kind);

/* Tells the jobs that should stop, and returns when the next one may have to. */
nanos pull_check_running(pull *pull);

#endif
