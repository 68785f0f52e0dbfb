/* Lets a number of threads in at a time, in the order that they came, so that none is starved past its
 * deadline. The caller holds the mutex that guards it. */
#ifndef ONELOCK_STORES_SQL_TURNSTILE_H
#define ONELOCK_STORES_SQL_TURNSTILE_H

#include "base/thread.h"

#include <sys/queue.h>

typedef struct turnstile {
    size_t room;
    size_t crowd; /* inside or waiting */
    TAILQ_HEAD(, arrival) line;
} turnstile;

void turnstile_init(turnstile *turnstile, size_t room);

/* False if the deadline came first. */
bool turnstile_enter(turnstile *turnstile, pthread_mutex_t *mutex, nanos deadline);
void turnstile_leave(turnstile *turnstile);

#endif
