/* A priority queue of timers that never allocates: a pairing heap. */
#ifndef ONELOCK_CORE_TIMERS_H
#define ONELOCK_CORE_TIMERS_H

#include "base/clock.h"

typedef struct timer {
    nanos due; /* NEVER while it is in no queue, and so at first */
    struct timer *child;
    struct timer *sibling;
    struct timer *previous; /* the sibling before it, or else its parent */
} timer;

typedef struct timers {
    timer *first;
} timers;

/* Adds or moves a timer; NEVER removes it. */
void timers_set(timers *timers, timer *timer, nanos due);

#endif
