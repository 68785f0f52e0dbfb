/* A priority queue of timers that never allocates: a pairing heap. */
#ifndef ONELOCK_BASE_TIMER_HEAP_H
#define ONELOCK_BASE_TIMER_HEAP_H

#include "base/clock.h"

typedef struct timer {
    nanos due; /* NEVER while it is not in a heap; initialize it to that */
    struct timer *child;
    struct timer *sibling;
    struct timer *previous; /* the sibling before it, or else its parent */
} timer;

typedef struct timer_heap {
    timer *first;
} timer_heap;

/* Adds or moves a timer; NEVER removes it. */
void timer_heap_set(timer_heap *timers, timer *timer, nanos due);

#endif
