/* Adding jobs, on the store's connections or on the caller's. */
#include "base/error.h"
#include "core/arguments.h"
#include "jobs/queue.h"

#include <stdlib.h>

enum {
    BATCH_JOBS = 1000,
    BATCH_BYTES = 4 * ONELOCK_PAYLOAD_MAX,
    QUERIES_PER_JOB = 3
};

typedef struct batch {
    size_t count;
    size_t query_count;
    sql_query *queries;
    stored_type *types;
    onelock_receipt *receipts;
} batch;

/* The jobs of an array are as far apart as the caller's version of the struct is long. */
static onelock_status read_job(const onelock_new_job *jobs, size_t index, onelock_new_job *job,
                               onelock_error *error)
{
    return read_sized_struct((const char *)jobs + index * jobs->size, job, sizeof *job, "ONELOCK_NEW_JOB",
                             error);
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
                 check_span(job->delay_ms, "delay", error) == ONELOCK_OK &&
                 check_span(job->time_limit_ms, "time limit", error) == ONELOCK_OK &&
                 (!job->unique_key || check_key(job->unique_key, error) == ONELOCK_OK);
    return valid ? ONELOCK_OK : ONELOCK_INVALID;
}

static onelock_status check_jobs(const onelock_new_job *jobs, size_t count, onelock_error *error)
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
    }
    return ONELOCK_OK;
}

static void batch_job(batch *batch, const onelock_store *store, const onelock_new_job *job)
{
    size_t index = batch->count++;
    batch->types[index] = store_type(store, job->type);
    const char *type = batch->types[index].text;
    const char *key = job->unique_key ? job->unique_key : "";
    batch->queries[batch->query_count++] =
        (sql_query){SQL_ADD_JOB, .values = {NUMBER(index), BYTES(type), BYTES(key),
                                            BLOB(job->payload ? job->payload : "", job->payload_size),
                                            NUMBER(job->delay_ms), NUMBER(job->priority),
                                            NUMBER(job->max_attempts), NUMBER(job->time_limit_ms)}};
    if (*key) {
        batch->queries[batch->query_count++] =
            (sql_query){SQL_FIND_JOB, .values = {NUMBER(index), BYTES(type), BYTES(key)}};
    }
    if (index == 0 || strcmp(type, batch->types[index - 1].text) != 0) {
        batch->queries[batch->query_count++] = (sql_query){SQL_ANNOUNCE_JOBS, .values = {BYTES(type)}};
    }
}

static void fill_batch(batch *batch, const onelock_store *store, const onelock_new_job *jobs, size_t first,
                       size_t count)
{
    batch->count = 0;
    batch->query_count = 0;
    size_t bytes = 0;
    for (size_t i = first; i < count && batch->count < BATCH_JOBS; i++) {
        onelock_new_job job;
        read_job(jobs, i, &job, NULL);
        bytes += job.payload_size;
        if (bytes > BATCH_BYTES) {
            break;
        }
        batch_job(batch, store, &job);
    }
}

static void forget_receipts(void *data)
{
    batch *batch = data;
    memset(batch->receipts, 0, batch->count * sizeof *batch->receipts);
}

static void note_receipt(const char *const *cells, void *data)
{
    batch *batch = data;
    size_t index = (size_t)cell_number(cells[0]);
    if (index < batch->count && !batch->receipts[index].added) {
        batch->receipts[index] = (onelock_receipt){cell_number(cells[1]), cell_number(cells[2]) == 1};
    }
}

static onelock_status send_batch(queue *queue, void *connection, batch *batch, onelock_error *error)
{
    if (connection) {
        onelock_error failure;
        link_queries(batch->queries, batch->query_count, NULL);
        batch->queries->read_row = note_receipt;
        batch->queries->data = batch;
        forget_receipts(batch);
        onelock_status status = queue->table.driver->ask_through(connection, batch->queries, &failure);
        return status == ONELOCK_OK ? status : error_copy(error, &failure);
    }
    bool unsure = false;
    sql_query begin = {SQL_BEGIN_JOBS, .read_row = note_receipt, .forget_rows = forget_receipts,
                       .data = batch};
    onelock_status status =
        queue_transact(queue, &begin, batch->queries, batch->query_count, batch->query_count, &unsure, error);
    if (status != ONELOCK_OK && unsure) {
        return error_set(error, ONELOCK_UNKNOWN, "%s; %zu job%s may have been added",
                         error ? error->message : "", batch->count, batch->count == 1 ? "" : "s");
    }
    return status;
}

static onelock_status send_jobs(queue *queue, void *connection, const onelock_new_job *jobs, size_t count,
                                onelock_receipt *receipts, onelock_error *error)
{
    size_t room = (count < BATCH_JOBS ? count : BATCH_JOBS) + 1;
    batch batch = {.queries = malloc(room * QUERIES_PER_JOB * sizeof *batch.queries),
                   .types = malloc(room * sizeof *batch.types),
                   .receipts = malloc(room * sizeof *batch.receipts)};
    onelock_status status =
        batch.queries && batch.types && batch.receipts ? ONELOCK_OK : error_no_memory(error);
    for (size_t first = 0; first < count && status == ONELOCK_OK; first += batch.count) {
        fill_batch(&batch, queue->store, jobs, first, count);
        status = send_batch(queue, connection, &batch, error);
        if (status == ONELOCK_OK && receipts) {
            memcpy(receipts + first, batch.receipts, batch.count * sizeof *receipts);
        }
    }
    free(batch.queries);
    free(batch.types);
    free(batch.receipts);
    return status;
}

/* Making a table would end the caller's transaction on MySQL, and a missing one would abort it on PostgreSQL.
 */
static onelock_status prepare_for(queue *queue, database_kind kind, const void *connection,
                                  onelock_error *error)
{
    if (!connection || queue->table.driver->kind() != kind) {
        return error_set(error, ONELOCK_INVALID, "that is not a connection to the database of %.200s",
                         queue->store->name);
    }
    static const char id;
    atomic_bool *table_exists = store_extension(queue->store, &id, sizeof *table_exists);
    if (!table_exists) {
        return error_no_memory(error);
    }
    onelock_status status =
        *table_exists ? ONELOCK_OK : queue_read(queue, &(sql_query){.statement = SQL_TOUCH_JOBS}, error);
    *table_exists = status == ONELOCK_OK;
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
    onelock_status status = check_jobs(jobs, count, error);
    if (status != ONELOCK_OK || (status = queue_enter(&queue, store, error)) != ONELOCK_OK) {
        return status;
    }
    if (!kind || (status = prepare_for(&queue, *kind, connection, error)) == ONELOCK_OK) {
        status = send_jobs(&queue, connection, jobs, count, receipts, error);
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
