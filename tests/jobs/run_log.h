/* What worker processes have done, in a file that they and the test map. A job's payload is its index here,
 * and perhaps a word: "die" kills its worker, and "stay" runs until the handler is told to give up. */
#ifndef ONELOCK_TESTS_JOBS_RUN_LOG_H
#define ONELOCK_TESTS_JOBS_RUN_LOG_H

#include <onelock.h>
#include <stdatomic.h>

enum {
    RUN_LOG_JOBS = 20000
};

typedef struct run_log {
    atomic_int runs[RUN_LOG_JOBS];
    atomic_int endings[RUN_LOG_JOBS]; /* reported as done or failed */
    atomic_int total_runs;
    atomic_int rejections;
    atomic_bool may_die;
    _Atomic onelock_status told; /* to the last handler that stayed */
} run_log;

#endif
