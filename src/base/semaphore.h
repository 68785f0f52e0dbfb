/* A counting semaphore that admits threads in FIFO order, so that none waits past its deadline while later
 * ones get in. The caller holds the mutex that guards it. */
#ifndef ONELOCK_BASE_SEMAPHORE_H
#define ONELOCK_BASE_SEMAPHORE_H

#include "base/thread.h"

#include <sys/queue.h>

typedef struct semaphore {
    size_t permits;
    size_t users; /* with a permit, or waiting for one */
    TAILQ_HEAD(, semaphore_waiter) waiters;
} semaphore;

void semaphore_init(semaphore *semaphore, size_t permits);

/* False if the deadline came first. */
bool semaphore_acquire(semaphore *semaphore, pthread_mutex_t *mutex, nanos deadline);
void semaphore_release(semaphore *semaphore);

#endif
