/* A store's job table, for the length of one call. */
#ifndef ONELOCK_JOBS_QUEUE_H
#define ONELOCK_JOBS_QUEUE_H

#include "core/arguments.h"
#include "core/store.h"
#include "driver/job_queue.h"

#include <onelock/jobs.h>

/* What a handle caches between calls. */
typedef struct queue_state {
    atomic_bool table_exists;
    atomic_bool key_table_exists;
    _Atomic nanos advance_ids_at; /* when an add is next to check the job table's id sequence */
    pthread_mutex_t mutex;        /* guards the rest, and is never held together with another */
    database_identity database;   /* the one that the store last reached */
} queue_state;

typedef struct queue {
    onelock_store *store;
    use_mark use;
    job_table table;
    queue_state *state;
} queue;

/* The URL's prefix and a type; or the bounds of such names. */
typedef struct stored_type {
    char text[ONELOCK_PREFIX_MAX + ONELOCK_JOB_TYPE_MAX + 1];
} stored_type;

/* After a successful queue_enter, call queue_leave, which returns `status`. */
onelock_status queue_enter(queue *queue, onelock_store *store, onelock_error *error);
onelock_status queue_leave(queue *queue, onelock_status status, onelock_error *error);

/* Runs one script: `begin`, the first `committed` queries, a commit, and then the rest of the `count`
 * queries. All rows go to begin->read_row. `maybe_applied` may be NULL. */
onelock_status queue_transact(queue *queue, sql_query *begin, sql_query *queries, size_t committed,
                              size_t count, bool *maybe_applied, onelock_error *error);

/* Runs one query that only reads. */
onelock_status queue_read(queue *queue, sql_query *query, onelock_error *error);

void link_queries(sql_query *queries, size_t count, sql_query *then);

onelock_status check_type(const char *type, onelock_error *error);
onelock_status check_duration(int64_t ms, const char *what, onelock_error *error);
stored_type store_type(const onelock_store *store, const char *type);

/* For a stored type or key. */
const char *without_prefix(const onelock_store *store, const char *stored);

/* A job with a key stores -1 minus its time limit. The same formula decodes that. */
static inline int64_t limit_with_key(int64_t limit_ms)
{
    return -1 - limit_ms;
}

/* Columns of a row that describes a job. */
enum {
    JOB_TAG,
    JOB_ID,
    JOB_TYPE,
    JOB_ATTEMPTS,
    JOB_PRIORITY,
    JOB_ADDED,
    JOB_DUE,
    JOB_ERROR,
    JOB_PROGRESS,
    JOB_MAX_ATTEMPTS,
    JOB_TIME_LIMIT,
    JOB_PAYLOAD,
    /* A job that has just been claimed comes without these, which its dispatcher knows. */
    JOB_STATE,
    JOB_WORKER,
    JOB_CLAIM,
    JOB_CLAIM_LEFT
};

/* The job's strings point into `cells`. */
onelock_job job_from_row(const onelock_store *store, const char *const *cells);

#endif
