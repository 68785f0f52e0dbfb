/* A file:// handle. */
#ifndef ONELOCK_STORES_FILE_FILE_H
#define ONELOCK_STORES_FILE_FILE_H

#include "stores/file/bell.h"

typedef struct file_store {
    pthread_rwlock_t mapping; /* read-locked to use the table, write-locked to map it anew */
    table table;
    bell_listener listener;
    char *path;
    nanos lease;
    int64_t pid;
    driver_host *host;
    char host_name[HOST_LENGTH_MAX + 1];
    pthread_mutex_t jobs_mutex; /* guards the next */
    job_table jobs;
} file_store;

/* On success the table is the one that other processes would open, and the caller must call leave_table. */
onelock_status enter_table(file_store *store, onelock_error *error);
onelock_status leave_table(file_store *store);

/* ---- jobs.c ---- */

onelock_status file_job_table(void *store, job_table *table, onelock_error *error);
void file_close_jobs(file_store *store);

/* ---- records.c ---- */

onelock_status file_get_record(void *store, const char *name, bool holding, driver_record *record,
                               nanos deadline, onelock_error *error);
onelock_status file_put_record(void *store, const driver_request *holder, const driver_record *record,
                               nanos deadline, onelock_error *error);
onelock_status file_forget_record(void *store, const char *name, bool *found, nanos deadline,
                                  onelock_error *error);

#endif
