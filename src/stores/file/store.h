/* A file:// handle. */
#ifndef ONELOCK_STORES_FILE_FILE_H
#define ONELOCK_STORES_FILE_FILE_H

#include "stores/file/bell.h"
#include "stores/file/survey.h"

typedef struct file_store {
    pthread_rwlock_t mapping; /* read-locked to use the next three, write-locked to map the table anew */
    table table;
    machine_list results;
    bell_listener listener;
    table_name own_table; /* named for this process's boot id */
    nanos lease;
    int64_t pid;
    driver_callbacks *host;
    char host_name[HOST_LENGTH_MAX + 1];
    pthread_mutex_t spare_mutex; /* guards changes to the next; taken after `mapping` */
    atomic_int spare_fd;         /* closed to make room for a result's file; -1 if there is none */
    pthread_mutex_t jobs_mutex;  /* guards the next two; taken before `mapping` */
    job_table jobs;
    struct fuse_queue *fuse_queue;
    char directory[];
} file_store;

/* On success the table is the one that other processes would open, and the caller must call leave_table. */
onelock_status enter_table(file_store *store, onelock_error *error);
onelock_status leave_table(file_store *store);

/* ---- inspect.c ---- */

onelock_status file_inspect(void *store, const char *name, driver_sink *sink, nanos deadline,
                            onelock_error *error);
onelock_status file_list(void *store, const char *prefix, bool force, driver_sink *sink,
                         onelock_error *error);
onelock_status file_break(void *store, const char *name, bool force, bool *broken, uint64_t *token,
                          nanos deadline, onelock_error *error);

/* ---- jobs.c ---- */

onelock_status file_job_table(void *store, job_table *table, onelock_error *error);
void file_close_jobs(file_store *store);

/* Creates nothing. */
void file_examine_jobs(const char *directory, file_system_kind kind, driver_checkup *checkup);

/* ---- examine.c ---- */

onelock_status file_examine(void *store, driver_checkup *checkup, onelock_error *error);

/* ---- records.c ---- */

onelock_status file_get_record(void *store, const char *name, bool holding, driver_record *record,
                               nanos deadline, onelock_error *error);
onelock_status file_put_record(void *store, const driver_request *holder, const driver_record *record,
                               nanos deadline, onelock_error *error);
onelock_status file_forget_record(void *store, const char *name, bool *found, nanos deadline,
                                  onelock_error *error);

#endif
