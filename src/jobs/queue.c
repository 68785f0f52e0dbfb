#include "jobs/queue.h"

#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>

onelock_status queue_enter(queue *queue, onelock_store *store, onelock_error *error)
{
    queue->store = store;
    onelock_status status = store_enter(store, &queue->use, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    static const char state_id;
    queue->state = store_extension(store, &state_id, sizeof *queue->state);
    if (!queue->state) {
        return queue_leave(queue, error_no_memory(error), error);
    }
    status = store->driver->job_table
                 ? store->driver->job_table(store->driver_store, &queue->table, error)
                 : error_set(error, ONELOCK_UNSUPPORTED,
                             "%.200s has no jobs: only file://, mysql:// and postgres:// do", store->name);
    return status == ONELOCK_OK ? status : queue_leave(queue, status, error);
}

onelock_status queue_leave(queue *queue, onelock_status status, onelock_error *error)
{
    store_leave(queue->store, &queue->use);
    return status == ONELOCK_OK ? error_clear(error) : status;
}

static onelock_status run_script(queue *queue, sql_query *script, bool *maybe_applied, onelock_error *error)
{
    onelock_error failure;
    nanos deadline = clock_now() + queue->store->intervals.timeout;
    onelock_status status = queue->table.driver->run_script(
        queue->table.queue, script, deadline, maybe_applied ? maybe_applied : &(bool){false}, &failure);
    return status == ONELOCK_OK ? status : store_prefix_error(queue->store, &failure, error);
}

void link_queries(sql_query *queries, size_t count, sql_query *then)
{
    for (size_t i = 0; i < count; i++) {
        queries[i].then = i + 1 < count ? &queries[i + 1] : then;
    }
}

onelock_status queue_transact(queue *queue, sql_query *begin, sql_query *queries, size_t committed,
                              size_t count, bool *maybe_applied, onelock_error *error)
{
    sql_query commit = {SQL_COMMIT_JOBS, .then = committed < count ? &queries[committed] : NULL};
    link_queries(queries, count, NULL);
    queries[committed - 1].then = &commit;
    begin->then = queries;
    onelock_status status = run_script(queue, begin, maybe_applied, error);
    queries[committed - 1].then = NULL;
    return status;
}

onelock_status queue_read(queue *queue, sql_query *query, onelock_error *error)
{
    return run_script(queue, query, NULL, error);
}

onelock_status check_type(const char *type, onelock_error *error)
{
    size_t length = type ? strlen(type) : 0;
    if (length == 0 || length > ONELOCK_JOB_TYPE_MAX) {
        return error_set(error, ONELOCK_INVALID, "a job's type is 1 to %d bytes, not %zu",
                         ONELOCK_JOB_TYPE_MAX, length);
    }
    return ONELOCK_OK;
}

onelock_status check_duration(int64_t ms, const char *what, onelock_error *error)
{
    if (ms < 0 || ms > DURATION_MAX_MS) {
        return error_set(error, ONELOCK_INVALID, "the %s must be from 0 to 3650 days, not %lld ms", what,
                         (long long)ms);
    }
    return ONELOCK_OK;
}

stored_type store_type(const onelock_store *store, const char *type)
{
    stored_type stored;
    snprintf(stored.text, sizeof stored.text, "%s%.*s", store->prefix, ONELOCK_JOB_TYPE_MAX, type);
    return stored;
}

const char *without_prefix(const onelock_store *store, const char *stored)
{
    return stored + strnlen(stored, store->prefix_length);
}

onelock_job job_from_row(const onelock_store *store, const char *const *cells)
{
    return (onelock_job){
        .id = cell_number(cells[JOB_ID]),
        .type = without_prefix(store, cells[JOB_TYPE]),
        .state = (onelock_job_state)cell_number(cells[JOB_STATE]),
        .attempt = (int32_t)cell_number(cells[JOB_ATTEMPTS]),
        .priority = (int32_t)cell_number(cells[JOB_PRIORITY]),
        .added_ms = cell_number(cells[JOB_ADDED]),
        .due_ms = cell_number(cells[JOB_DUE]),
        .worker = cells[JOB_WORKER],
        .error = cells[JOB_ERROR],
    };
}

const char *onelock_job_state_name(onelock_job_state state)
{
    static const char *const names[] = {"any", "waiting", "running", "done", "failed", "cancelled"};
    return (size_t)state < sizeof names / sizeof *names ? names[state] : "unknown";
}

onelock_status onelock_jobs_file(onelock_store *store, const char **path, onelock_error *error)
{
    if (!path) {
        return error_set(error, ONELOCK_INVALID, "the `path` argument is NULL");
    }
    *path = NULL;
    queue queue;
    onelock_status status = queue_enter(&queue, store, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    status = queue.table.path ? queue_read(&queue, &(sql_query){.statement = SQL_TOUCH_JOBS}, error)
                              : error_set(error, ONELOCK_UNSUPPORTED,
                                          "%.200s does not keep its jobs in a file", store->name);
    *path = status == ONELOCK_OK ? queue.table.path : NULL;
    return queue_leave(&queue, status, error);
}
