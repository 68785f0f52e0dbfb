/* Showing schedules, for `runs` and `top`. */
#ifndef ONELOCK_CLI_RUNS_H
#define ONELOCK_CLI_RUNS_H

#include <onelock/schedule.h>

/* Prints one line for each schedule. *count is how many it has printed, and the heading comes before the
 * first. */
void print_schedule_row(const onelock_history *history, void *count);

#endif
