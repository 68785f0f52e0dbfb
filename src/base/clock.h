/* Time, in nanoseconds. */
#ifndef ONELOCK_BASE_CLOCK_H
#define ONELOCK_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

typedef int64_t nanos;

#define MICROSECOND ((nanos)1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define DAY (86400 * SECOND)
#define NEVER INT64_MAX

static inline nanos clock_read(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

/* Every deadline is on this clock. It keeps running while the machine is suspended, as the store's clock
 * does. */
static inline nanos clock_now(void)
{
    return clock_read(CLOCK_BOOTTIME);
}

static inline struct timespec to_timespec(nanos time)
{
    return (struct timespec){.tv_sec = time / SECOND, .tv_nsec = time % SECOND};
}

static inline nanos earlier(nanos a, nanos b)
{
    return a < b ? a : b;
}

static inline nanos later(nanos a, nanos b)
{
    return a > b ? a : b;
}

/* A sum that saturates at NEVER. `span` is not negative. */
static inline nanos after(nanos time, nanos span)
{
    return time > NEVER - span ? NEVER : time + span;
}

static inline nanos from_ms(int64_t ms)
{
    return ms > NEVER / MILLISECOND ? NEVER : ms * MILLISECOND;
}

/* For poll(2): rounded up, so that the deadline has passed when the wait times out. */
static inline int poll_ms_until(nanos deadline)
{
    nanos left = earlier(later(deadline - clock_now(), 0), DAY);
    return (int)((left + MILLISECOND - 1) / MILLISECOND);
}

#endif
