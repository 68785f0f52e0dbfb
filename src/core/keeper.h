/* The thread that watches a handle's deadlines. It does no I/O and runs no callback, so nothing delays it. */
#ifndef ONELOCK_CORE_KEEPER_H
#define ONELOCK_CORE_KEEPER_H

#include "base/clock.h"

#include <onelock.h>
#include <pthread.h>
#include <stdatomic.h>

typedef struct keeper {
    pthread_t thread;
    int alarm;             /* a timerfd, because a condition's timeout does not count suspend */
    pthread_mutex_t mutex; /* guards setting the alarm */
    _Atomic nanos set_for;
    atomic_bool stopping;
} keeper;

onelock_status keeper_start(onelock_store *store, onelock_error *error);
void keeper_stop(keeper *keeper);

/* Makes the keeper look at the timers no later than `due`. */
void keeper_wake_by(keeper *keeper, nanos due);

#endif
