/* The tables that `top` shares with other subcommands. Each fits in 80 columns. */
#ifndef ONELOCK_CLI_OVERVIEW_H
#define ONELOCK_CLI_OVERVIEW_H

#include <onelock/jobs.h>
#include <onelock/schedule.h>

/* Each prints one row. *rows is a size_t that counts them, and the heading comes before the first. */
void print_hold_row(const onelock_info *info, void *rows);
void print_schedule_row(const onelock_history *history, void *rows);
void print_queue_row(const onelock_job_counts *counts, void *rows);

/* Counting jobs would create their table, which a monitor must not do. */
onelock_status find_job_table(onelock_store *store, bool *exists, onelock_error *error);

#endif
