/* Speed, as ratios within one run. */
#ifndef ONELOCK_BENCH_H
#define ONELOCK_BENCH_H

#include "support/backend.h"

typedef struct contender {
    const char *name;
    void (*once)(void *data);
    void *data;
} contender;

/* Times the two in turn, in rounds of `repeats`, and prints the medians and how their ratio meets the target.
 */
void compare(contender ours, contender bare, int repeats, double target);

/* A contender's `once` for a store handle. */
void lock_and_unlock(void *store);

onelock_store *open_for_bench(const char *url);

void bench_memory(void);
void bench_file(void);
void bench_command(void);
void bench_redis(void);
void bench_mariadb(void);
void bench_mysql(void);
void bench_postgres(void);
void bench_holding(void);

#endif
