/* Waking the process whose turn has come. */
#ifndef ONELOCK_STORES_FILE_BELL_H
#define ONELOCK_STORES_FILE_BELL_H

#include "stores/file/entry.h"

#include <pthread.h>

/* The thread that hears a handle's bell. All zeros is one that has not started. */
typedef struct bell_listener {
    atomic_bool started;
    atomic_bool stopping;
    pthread_t thread;
    const table *table;
    driver_callbacks *host;
} bell_listener;

/* Wakes the name's first waiter. A sharer that gets in rings in its turn, so they are woken one by one. */
void ring_next(const table *table, const subject *subject, nanos now);

/* Does nothing if it runs already. If it cannot start, waiters are left with polling. */
void bell_listen(bell_listener *listener, const table *table, driver_callbacks *host);

/* Not at the same time as bell_listen. */
void bell_stop(bell_listener *listener);

#endif
