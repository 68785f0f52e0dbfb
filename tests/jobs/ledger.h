/* What worker processes have done, in a file that they and the test map. A job's payload is its index here,
 * and perhaps a word: "die" kills its worker, and "stay" runs until the handler is told to give up. */
#ifndef ONELOCK_TESTS_JOBS_LEDGER_H
#define ONELOCK_TESTS_JOBS_LEDGER_H

#include <onelock.h>
#include <stdatomic.h>

enum {
    LEDGER_JOBS = 20000
};

typedef struct ledger {
    atomic_int runs[LEDGER_JOBS];
    atomic_int endings[LEDGER_JOBS]; /* reported as done or failed */
    atomic_int total_runs;
    atomic_int rejections;
    atomic_bool may_die;
    _Atomic onelock_status told; /* to the last handler that stayed */
} ledger;

#endif
