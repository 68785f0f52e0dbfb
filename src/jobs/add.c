/* Adding jobs, on the store's connections or on the caller's. */
#include "base/error.h"
#include "core/arguments.h"
#include "jobs/queue.h"

#include <stdio.h>
#include <stdlib.h>

/* Checking the id sequence would be a fifth of the work of a small add. */
#define ADVANCE_IDS_INTERVAL SECOND

enum {
    BATCH_JOBS = 1000,
    BATCH_BYTES = 4 * ONELOCK_PAYLOAD_MAX,
    /* If the job with the same unique key ends during the add, the new job is neither stored nor given that
     * job's id. It is then sent again. */
    TRIES_MAX = 8
};

/* The URL's prefix and a job's key. */
typedef struct stored_key {
    char text[NAME_LENGTH_MAX + 1];
} stored_key;

/* The jobs of one transaction. */
typedef struct batch {
    queue *queue;
    void *connection;           /* the application's; or NULL */
    database_identity database; /* of that connection */
    size_t count;
    onelock_new_job *jobs;
    stored_type *types;
    bool has_keys;             /* some job of the call has a key */
    stored_key *keys;          /* only then */
    onelock_receipt *receipts; /* the id is 0 until the job, or one with its key, is known to be stored */
    size_t query_count;
    sql_query *queries; /* SQL_ADVANCE_IDS, and then one for each job that is sent */
} batch;

/* The array's stride is the size of the caller's version of the struct. */
static onelock_status read_job(const onelock_new_job *jobs, size_t index, onelock_new_job *job,
                               onelock_error *error)
{
    onelock_status status = read_sized_struct((const char *)jobs + index * jobs->size, job, sizeof *job,
                                              "ONELOCK_NEW_JOB", error);
    if (status != ONELOCK_OK || job->payload_size != ONELOCK_SIZE_LEFT_OUT_) {
        return status;
    }
    job->payload_size = 0;
    return job->payload && *(const char *)job->payload
               ? error_set(error, ONELOCK_INVALID, "the job has a payload and no payload_size: give both")
               : ONELOCK_OK;
}

static onelock_status check_job(const onelock_new_job *job, onelock_error *error)
{
    if (job->payload_size > ONELOCK_PAYLOAD_MAX) {
        return error_set(error, ONELOCK_INVALID,
                         "the payload is too large: %zu bytes, and the limit is %d (1 MiB)",
                         job->payload_size, ONELOCK_PAYLOAD_MAX);
    }
    if (!job->payload && job->payload_size) {
        return error_set(error, ONELOCK_INVALID, "the payload is NULL, and its size is not 0");
    }
    if (job->max_attempts < 0) {
        return error_set(error, ONELOCK_INVALID, "max_attempts is negative");
    }
    bool valid = check_type(job->type, error) == ONELOCK_OK &&
                 check_duration(job->delay_ms, "delay", error) == ONELOCK_OK &&
                 check_duration(job->time_limit_ms, "time limit", error) == ONELOCK_OK &&
                 (!job->unique_key || check_key(job->unique_key, error) == ONELOCK_OK) &&
                 (!job->key || check_key(job->key, error) == ONELOCK_OK);
    return valid ? ONELOCK_OK : ONELOCK_INVALID;
}

static onelock_status check_jobs(const onelock_new_job *jobs, size_t count, bool *has_keys,
                                 onelock_error *error)
{
    if (!jobs && count > 0) {
        return error_set(error, ONELOCK_INVALID, "the jobs are NULL");
    }
    for (size_t i = 0; i < count; i++) {
        onelock_new_job job;
        onelock_error why;
        if (read_job(jobs, i, &job, &why) != ONELOCK_OK || check_job(&job, &why) != ONELOCK_OK) {
            return count == 1 ? error_copy(error, &why)
                              : error_set(error, why.status, "job %zu of %zu: %s", i + 1, count, why.message);
        }
        *has_keys |= job.key != NULL;
    }
    return ONELOCK_OK;
}

static void fill_batch(batch *batch, const onelock_new_job *jobs, size_t first, size_t count)
{
    size_t bytes = 0;
    for (batch->count = 0; first + batch->count < count && batch->count < BATCH_JOBS; batch->count++) {
        onelock_new_job *job = &batch->jobs[batch->count];
        read_job(jobs, first + batch->count, job, NULL);
        bytes += job->payload_size;
        if (bytes > BATCH_BYTES) {
            break;
        }
        batch->types[batch->count] = store_type(batch->queue->store, job->type);
        if (job->key) {
            snprintf(batch->keys[batch->count].text, sizeof batch->keys->text, "%s%s",
                     batch->queue->store->prefix, job->key);
        }
        batch->receipts[batch->count] = (onelock_receipt){0};
    }
}

/* For the jobs that have no receipt yet. */
static void write_queries(batch *batch)
{
    batch->queries[0] = (sql_query){.statement = SQL_ADVANCE_IDS};
    batch->query_count = 1;
    for (size_t i = 0; i < batch->count; i++) {
        const onelock_new_job *job = &batch->jobs[i];
        if (batch->receipts[i].id != 0) {
            continue;
        }
        const char *unique_key = job->unique_key ? job->unique_key : "";
        int64_t limit = job->key ? limit_with_key(job->time_limit_ms) : job->time_limit_ms;
        sql_query *query = &batch->queries[batch->query_count++];
        *query = (sql_query){*unique_key ? SQL_ADD_UNIQUE_JOB : SQL_ADD_JOB,
                             .values = {NUMBER(i), BYTES(batch->types[i].text), BYTES(unique_key),
                                        BLOB(job->payload ? job->payload : "", job->payload_size),
                                        NUMBER(job->delay_ms), NUMBER(job->priority),
                                        NUMBER(job->max_attempts), NUMBER(limit), NUMBER(job->payload_size)}};
        if (job->key) {
            query->statement = SQL_ADD_KEYED_JOB;
            query->values[VALUES_MAX - 1] = (sql_value)BYTES(batch->keys[i].text);
        }
    }
}

static void clear_receipts(void *data)
{
    batch *batch = data;
    for (size_t i = 1; i < batch->query_count; i++) {
        batch->receipts[batch->queries[i].values[0].number] = (onelock_receipt){0};
    }
}

static void read_receipt(const char *const *cells, void *data)
{
    batch *batch = data;
    size_t index = (size_t)cell_number(cells[0]);
    if (index < batch->count && *cells[1] && !batch->receipts[index].added) {
        batch->receipts[index] = (onelock_receipt){cell_number(cells[1]), cell_number(cells[2]) == 1};
    }
}

/* Without SQL_ADVANCE_IDS, whose read would make serializable transactions conflict. */
static onelock_status send_on_user_connection(batch *batch, onelock_error *error)
{
    sql_query *script = batch->queries + 1;
    link_queries(script, batch->query_count - 1, NULL);
    script->read_row = read_receipt;
    script->data = batch;
    onelock_error failure;
    onelock_status status =
        batch->queue->table.driver->run_on_connection(batch->connection, &batch->database, script, &failure);
    if (status != ONELOCK_OK) {
        queue_clear_cache(batch->queue);
        error_copy(error, &failure);
    }
    return status;
}

static onelock_status transact(batch *batch, bool advances_ids, bool *maybe_applied, onelock_error *error)
{
    sql_query begin = {SQL_BEGIN_JOBS, .read_row = read_receipt, .forget_rows = clear_receipts,
                       .data = batch};
    size_t count = batch->query_count - !advances_ids;
    onelock_status status = queue_transact(batch->queue, &begin, batch->queries + !advances_ids, count, count,
                                           maybe_applied, error);
    if (advances_ids || status != ONELOCK_OK) {
        batch->queue->state->advance_ids_at = status == ONELOCK_OK ? clock_now() + ADVANCE_IDS_INTERVAL : 0;
    }
    if (status != ONELOCK_OK) {
        batch->queue->state->key_table_exists = false;
    }
    return status;
}

static onelock_status send_in_transaction(batch *batch, onelock_error *error)
{
    bool maybe_applied = false;
    bool advances_ids = clock_now() >= batch->queue->state->advance_ids_at;
    onelock_status status = transact(batch, advances_ids, &maybe_applied, error);
    /* DENIED is also the status of a duplicate id, which advancing the sequence cures. */
    if (status == ONELOCK_DENIED && !advances_ids &&
        batch->queue->table.driver->kind() == DATABASE_POSTGRES) {
        status = transact(batch, true, &maybe_applied, error);
    }
    size_t sent = batch->query_count - 1;
    if (status != ONELOCK_OK && maybe_applied) {
        return error_set(error, ONELOCK_UNKNOWN, "%s; %zu job%s may have been added",
                         error ? error->message : "", sent, sent == 1 ? "" : "s");
    }
    return status;
}

/* The index of the first job that has no receipt, or the batch's count. */
static size_t first_missing(const batch *batch, bool without_key)
{
    size_t i = 0;
    while (i < batch->count && (batch->receipts[i].id != 0 || (without_key && batch->jobs[i].unique_key))) {
        i++;
    }
    return i;
}

/* `first` is the index of the batch's first job in the call. */
static onelock_status send_batch(batch *batch, size_t first, onelock_error *error)
{
    for (int tries = 1;; tries++) {
        write_queries(batch);
        onelock_status status =
            batch->connection ? send_on_user_connection(batch, error) : send_in_transaction(batch, error);
        if (status != ONELOCK_OK) {
            clear_receipts(batch);
            return status;
        }
        size_t missing = first_missing(batch, false);
        if (missing == batch->count) {
            return ONELOCK_OK;
        }
        if (tries == TRIES_MAX || first_missing(batch, true) < batch->count) {
            return error_set(
                error, ONELOCK_INVALID,
                "the database did not store job %zu of this call, and gave no error: check the job "
                "table's triggers, constraints and row security, and that its ids have not run out",
                first + missing + 1);
        }
    }
}

static onelock_status send_jobs(batch *batch, const onelock_new_job *jobs, size_t count,
                                onelock_receipt *receipts, onelock_error *error)
{
    size_t capacity = (count < BATCH_JOBS ? count : BATCH_JOBS) + 1;
    batch->jobs = malloc(capacity * sizeof *batch->jobs);
    batch->types = malloc(capacity * sizeof *batch->types);
    batch->receipts = malloc(capacity * sizeof *batch->receipts);
    batch->queries = malloc(capacity * sizeof *batch->queries);
    batch->keys = batch->has_keys ? malloc(capacity * sizeof *batch->keys) : NULL;
    bool allocated =
        batch->jobs && batch->types && batch->receipts && batch->queries && (batch->keys || !batch->has_keys);
    onelock_status status = allocated ? ONELOCK_OK : error_no_memory(error);
    for (size_t first = 0; first < count && status == ONELOCK_OK; first += batch->count) {
        fill_batch(batch, jobs, first, count);
        status = send_batch(batch, first, error);
        if (receipts) {
            memcpy(receipts + first, batch->receipts, batch->count * sizeof *receipts);
        }
    }
    free(batch->jobs);
    free(batch->types);
    free(batch->keys);
    free(batch->receipts);
    free(batch->queries);
    return status;
}

/* `kind` is NULL for the store's own connections. */
static onelock_status add(onelock_store *store, const database_kind *kind, void *connection,
                          const onelock_new_job *jobs, size_t count, onelock_receipt *receipts,
                          onelock_error *error)
{
    if (receipts) {
        memset(receipts, 0, count * sizeof *receipts);
    }
    queue queue;
    batch batch = {&queue, .connection = connection};
    onelock_status status = check_jobs(jobs, count, &batch.has_keys, error);
    if (status != ONELOCK_OK || (status = queue_enter(&queue, store, error)) != ONELOCK_OK) {
        return status;
    }
    status = kind ? queue_check_connection(&queue, *kind, connection, &batch.database, error) : ONELOCK_OK;
    if (status == ONELOCK_OK && batch.has_keys) {
        status = queue_prepare_keys(&queue, kind ? &batch.database : NULL, error);
    }
    if (status == ONELOCK_OK) {
        status = send_jobs(&batch, jobs, count, receipts, error);
    }
    return queue_leave(&queue, status, error);
}

onelock_status onelock_jobs_add(onelock_store *store, const onelock_new_job *jobs, size_t count,
                                onelock_receipt *receipts, onelock_error *error)
{
    return add(store, NULL, NULL, jobs, count, receipts, error);
}

onelock_status onelock_jobs_add_mysql(onelock_store *store, struct st_mysql *connection,
                                      const onelock_new_job *jobs, size_t count, onelock_receipt *receipts,
                                      onelock_error *error)
{
    return add(store, &(database_kind){DATABASE_MYSQL}, connection, jobs, count, receipts, error);
}

onelock_status onelock_jobs_add_postgres(onelock_store *store, struct pg_conn *connection,
                                         const onelock_new_job *jobs, size_t count, onelock_receipt *receipts,
                                         onelock_error *error)
{
    return add(store, &(database_kind){DATABASE_POSTGRES}, connection, jobs, count, receipts, error);
}

onelock_status onelock_jobs_add_sqlite(onelock_store *store, struct sqlite3 *connection,
                                       const onelock_new_job *jobs, size_t count, onelock_receipt *receipts,
                                       onelock_error *error)
{
    return add(store, &(database_kind){DATABASE_SQLITE}, connection, jobs, count, receipts, error);
}
