/* Divides the jobs of one add into batches, writes each batch's queries and collects its receipts. */
#ifndef ONELOCK_JOBS_BATCH_H
#define ONELOCK_JOBS_BATCH_H

#include "jobs/queue.h"

/* The URL's prefix and a job's key. */
typedef struct stored_key {
    char text[NAME_LENGTH_MAX + 1];
} stored_key;

typedef struct batch {
    /* The whole add. */
    const onelock_store *store;
    const onelock_new_job *all_jobs;
    onelock_receipt *all_receipts; /* or NULL */
    size_t total;
    bool has_keys; /* some job has a key */

    /* The jobs of one transaction. */
    size_t first; /* its index in the whole add */
    size_t count;
    int tries;
    onelock_new_job *jobs;
    stored_type *types;
    stored_key *keys;          /* only with has_keys */
    onelock_receipt *receipts; /* the id is 0 until the job, or one with its key, is known to be stored */
    size_t query_count;
    sql_query *queries; /* SQL_ADVANCE_IDS, and then one for each job that is sent */
} batch;

/* Clears the receipts and checks the jobs. It allocates nothing. */
onelock_status batch_init(batch *batch, const onelock_store *store, const onelock_new_job *jobs, size_t count,
                          onelock_receipt *receipts, onelock_error *error);

/* Each of these two writes the next queries to send, unless it fails or all jobs have been added. `status`
 * is the result of sending the last queries. */
onelock_status batch_start(batch *batch, onelock_error *error);
onelock_status batch_advance(batch *batch, onelock_status status, onelock_error *error);

static inline bool batch_is_done(const batch *batch)
{
    return batch->first == batch->total;
}

/* The queries as a script for the application's connection. */
sql_query *batch_user_script(batch *batch);

/* A query's read_row and forget_rows. Their data is the batch. */
void batch_read_receipt(const char *const *cells, void *data);
void batch_clear_receipts(void *data);

void batch_free(batch *batch);

#endif
