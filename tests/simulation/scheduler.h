/* Runs the library's threads as coroutines, on virtual time, in an order that a seed decides.
 *
 * The simulator links the core's own source files, and has the linker send their calls of pthread_*, the
 * clock and malloc to libc.c. So the shipped library has no code for it. */
#ifndef ONELOCK_TESTS_SIMULATION_SCHEDULER_H
#define ONELOCK_TESTS_SIMULATION_SCHEDULER_H

#include "base/clock.h"

#include <stdbool.h>
#include <stddef.h>

/* A group of threads that can be paused together. */
typedef struct process {
    int number;
    nanos paused_until;
} process;

typedef struct coroutine coroutine;

extern nanos virtual_time;

/* NULL between steps. */
extern coroutine *running;

/* A step is one thread's run until it blocks or is preempted. Returns when every thread has ended. */
void scheduler_run(void *(*first)(void *), unsigned preemption_percent, void (*after_each_step)(void));

/* `process` may be NULL. The caller joins or detaches it. */
coroutine *coroutine_start(process *process, const char *name, void *(*run)(void *), void *argument);
void coroutine_join(coroutine *other);
void coroutine_detach(coroutine *other);
process *own_process(void);

/* May switch to another thread. */
void preempt(void);

/* Blocks until `event`, which is any address, is signalled, or until the deadline. */
void wait_for(const void *event, nanos deadline);
void signal_all(const void *event);
void signal_one(const void *event);

static inline void sleep_for(nanos span)
{
    wait_for(NULL, virtual_time + span);
}

/* ---- libc.c ---- */

/* Allocations and timers that have not been freed. */
extern long open_resources;

/* ---- main.c ---- */

/* From 0 to `limit` - 1. All randomness comes from here. */
int64_t random_below(int64_t limit);

static inline bool one_in(int64_t count)
{
    return count > 0 && random_below(count) == 0;
}

extern bool tracing;
void print_trace(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define TRACE(...) (tracing ? print_trace(__VA_ARGS__) : (void)0)

_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
