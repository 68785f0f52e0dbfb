/* When the command's process group gets TERM and KILL. onelock and its watchdog share the plan and both
 * follow it, so it is carried out if either of them is alive. Times are from now_ms(). */
#ifndef ONELOCK_CLI_STOP_PLAN_H
#define ONELOCK_CLI_STOP_PLAN_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define NEVER_MS (INT64_MAX / 2)

typedef struct stop_plan {
    int64_t ttl_ms;
    int64_t grace_ms;
    int64_t hold_ends; /* from --max-hold */
    _Atomic pid_t group;
    _Atomic int64_t lease_ends; /* NEVER_MS with --on-loss warn */
    _Atomic int64_t term_sent;  /* the time; 0 before that */
    _Atomic int64_t kill_sent;
    _Atomic int exec_failure; /* an errno value */
} stop_plan;

/* In memory that children share, and with nothing due. NULL on failure. */
stop_plan *stop_plans_new(size_t count, int64_t ttl_ms, int64_t grace_ms);
void stop_plans_free(stop_plan *plans, size_t count);

/* After a command has ended, prepares its plan for the next command. */
void stop_plan_clear(stop_plan *plan);

/* Never later than the real end. Read `now` before reading the remaining time. */
static inline int64_t lease_end(int64_t now, int64_t remaining_ms)
{
    return now + remaining_ms - 1;
}

/* The lock is gone, or nobody will renew it: TERM is due now. */
void stop_plan_begin(stop_plan *plan, int64_t now);

/* Sends what is due. Returns when to call it again. */
int64_t stop_plan_step(stop_plan *plan, int64_t now);

/* After TERM: true once the group is empty, or KILL has had time to work. */
bool stop_plan_finished(const stop_plan *plan, int64_t now);

#endif
