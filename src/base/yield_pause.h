/* When not to yield the processor. A yield before a short sleep can save the sleep and the wakeup. But beside
 * threads that compute, it costs a whole time slice. So a slow yield starts a pause, and the pause grows
 * while the yields after it are slow too. */
#ifndef ONELOCK_BASE_YIELD_PAUSE_H
#define ONELOCK_BASE_YIELD_PAUSE_H

#include "base/clock.h"

#include <stdbool.h>

/* A yield is slow if it lasts longer than this, plus a time for each call that other threads begin. */
#define YIELD_SLOW MILLISECOND
#define YIELD_TIME_PER_CALL (20 * MICROSECOND)
#define YIELD_PAUSE_MIN (5 * MILLISECOND)
#define YIELD_PAUSE_MAX SECOND

/* A new one is all zeros. */
typedef struct yield_pause {
    nanos end;
    nanos length;
} yield_pause;

static inline bool yield_is_paused(const yield_pause *pause, nanos now)
{
    return now < pause->end;
}

/* Threads that yield together are slow together, and only the first of them counts. */
static inline void yield_record(yield_pause *pause, nanos began, nanos ended, unsigned calls_meanwhile)
{
    bool is_slow = ended - began > YIELD_SLOW + calls_meanwhile * YIELD_TIME_PER_CALL;
    if (is_slow && !yield_is_paused(pause, began)) {
        bool is_repeated = began - pause->end < pause->length;
        pause->length = is_repeated ? earlier(4 * pause->length, YIELD_PAUSE_MAX) : YIELD_PAUSE_MIN;
        pause->end = ended + pause->length;
    }
}

#endif
