#include "jobs/batch.h"

#include "base/error.h"
#include "core/arguments.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    BATCH_JOBS = 1000,
    BATCH_BYTES = 4 * ONELOCK_PAYLOAD_MAX,
    /* If the job with the same unique key ends during the add, the new job is neither stored nor given that
     * job's id. It is then sent again. */
    TRIES_MAX = 8
};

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

onelock_status batch_init(batch *batch, const onelock_store *store, const onelock_new_job *jobs, size_t count,
                          onelock_receipt *receipts, onelock_error *error)
{
    if (receipts) {
        memset(receipts, 0, count * sizeof *receipts);
    }
    *batch = (struct batch){store, jobs, receipts, .total = count};
    return check_jobs(jobs, count, &batch->has_keys, error);
}

static void fill_batch(batch *batch)
{
    size_t bytes = 0;
    batch->tries = 0;
    for (batch->count = 0; batch->first + batch->count < batch->total && batch->count < BATCH_JOBS;
         batch->count++) {
        onelock_new_job *job = &batch->jobs[batch->count];
        read_job(batch->all_jobs, batch->first + batch->count, job, NULL);
        bytes += job->payload_size;
        if (bytes > BATCH_BYTES) {
            break;
        }
        batch->types[batch->count] = store_type(batch->store, job->type);
        if (batch->keys) {
            snprintf(batch->keys[batch->count].text, sizeof batch->keys->text, "%s%s", batch->store->prefix,
                     job->key ? job->key : "");
        }
        batch->receipts[batch->count] = (onelock_receipt){0};
    }
}

/* For the jobs that have no receipt yet. */
static void write_queries(batch *batch)
{
    batch->queries[0] = (sql_query){.statement = SQL_ADVANCE_IDS};
    batch->query_count = 1;
    batch->tries++;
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
        if (job->key && batch->keys) {
            query->statement = SQL_ADD_KEYED_JOB;
            query->values[VALUES_MAX - 1] = (sql_value)BYTES(batch->keys[i].text);
        }
    }
}

void batch_clear_receipts(void *data)
{
    batch *batch = data;
    for (size_t i = 1; i < batch->query_count; i++) {
        batch->receipts[batch->queries[i].values[0].number] = (onelock_receipt){0};
    }
}

void batch_read_receipt(const char *const *cells, void *data)
{
    batch *batch = data;
    size_t index = (size_t)cell_number(cells[0]);
    if (index < batch->count && *cells[1] && !batch->receipts[index].added) {
        batch->receipts[index] = (onelock_receipt){cell_number(cells[1]), cell_number(cells[2]) == 1};
    }
}

/* Without SQL_ADVANCE_IDS, whose read would make serializable transactions conflict. */
sql_query *batch_user_script(batch *batch)
{
    sql_query *script = batch->queries + 1;
    link_queries(script, batch->query_count - 1, NULL);
    script->read_row = batch_read_receipt;
    script->data = batch;
    return script;
}

onelock_status batch_start(batch *batch, onelock_error *error)
{
    size_t capacity = (batch->total < BATCH_JOBS ? batch->total : BATCH_JOBS) + 1;
    batch->jobs = malloc(capacity * sizeof *batch->jobs);
    batch->types = malloc(capacity * sizeof *batch->types);
    batch->receipts = malloc(capacity * sizeof *batch->receipts);
    batch->queries = malloc(capacity * sizeof *batch->queries);
    batch->keys = batch->has_keys ? malloc(capacity * sizeof *batch->keys) : NULL;
    if (!batch->jobs || !batch->types || !batch->receipts || !batch->queries ||
        (batch->has_keys && !batch->keys)) {
        return error_no_memory(error);
    }
    fill_batch(batch);
    write_queries(batch);
    return ONELOCK_OK;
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

onelock_status batch_advance(batch *batch, onelock_status status, onelock_error *error)
{
    size_t missing = first_missing(batch, false);
    if (status != ONELOCK_OK) {
        batch_clear_receipts(batch);
    } else if (missing < batch->count && batch->tries < TRIES_MAX &&
               first_missing(batch, true) == batch->count) {
        write_queries(batch);
        return ONELOCK_OK;
    } else if (missing < batch->count) {
        status =
            error_set(error, ONELOCK_INVALID,
                      "the database did not store job %zu of this call, and gave no error: check the job "
                      "table's triggers, constraints and row security, and that its ids have not run out",
                      batch->first + missing + 1);
    }
    if (batch->all_receipts) {
        memcpy(batch->all_receipts + batch->first, batch->receipts, batch->count * sizeof *batch->receipts);
    }
    if (status == ONELOCK_OK) {
        batch->first += batch->count;
        fill_batch(batch);
        write_queries(batch);
    }
    return status;
}

void batch_free(batch *batch)
{
    free(batch->jobs);
    free(batch->types);
    free(batch->keys);
    free(batch->receipts);
    free(batch->queries);
}
