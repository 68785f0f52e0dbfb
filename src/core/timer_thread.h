/* The thread that acts on a handle's deadlines. It does no I/O and runs no callback, so nothing delays it. */
#ifndef ONELOCK_CORE_TIMER_THREAD_H
#define ONELOCK_CORE_TIMER_THREAD_H

#include "base/clock.h"

#include <onelock.h>
#include <pthread.h>
#include <stdatomic.h>

typedef struct timer_thread {
    pthread_t thread;
    int timer_fd;          /* a timerfd, because a condition's timeout does not count suspend */
    pthread_mutex_t mutex; /* guards setting timer_fd */
    _Atomic nanos set_for;
    atomic_bool stopping;
} timer_thread;

onelock_status timer_thread_start(onelock_store *store, onelock_error *error);
void timer_thread_stop(timer_thread *timer_thread);

/* Makes it run the timers no later than `due`. */
void timer_thread_wake_by(timer_thread *timer_thread, nanos due);

#endif
