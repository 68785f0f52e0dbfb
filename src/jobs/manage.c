/* Counting, listing and showing jobs, and changing one job or one type by hand. */
#include "base/error.h"
#include "jobs/queue.h"

enum {
    PAGE_ROWS = 500
};

typedef struct view {
    sql_query query;
    queue queue;
    stored_type first; /* the types that the call is about */
    stored_type last;
    onelock_job_fn each_job;
    onelock_job_counts_fn each_type;
    void *data;
    int64_t last_id;
} view;

/* After a success, call queue_leave. */
static onelock_status view_begin(view *view, onelock_store *store, const char *type, onelock_error *error)
{
    onelock_status status = type ? check_type(type, error) : ONELOCK_OK;
    if (status != ONELOCK_OK || (status = queue_enter(&view->queue, store, error)) != ONELOCK_OK) {
        return status;
    }
    char highest[ONELOCK_JOB_TYPE_MAX + 1] = "";
    memset(highest, 0xff, ONELOCK_JOB_TYPE_MAX);
    view->first = store_type(store, type ? type : "\x01");
    view->last = store_type(store, type ? type : highest);
    return ONELOCK_OK;
}

static onelock_status no_callback(onelock_error *error)
{
    return error_set(error, ONELOCK_INVALID, "the callback argument is NULL");
}

static void pass_counts(const char *const *cells, void *data)
{
    const view *view = data;
    onelock_job_counts counts = {
        cells[0] + strnlen(cells[0], view->queue.store->prefix_length),
        cell_number(cells[1]) > 0,
        cell_number(cells[2]),
        cell_number(cells[3]),
        cell_number(cells[4]),
        cell_number(cells[5]),
        cell_number(cells[6]),
        cell_number(cells[7]),
        cell_number(cells[8]),
    };
    view->each_type(&counts, view->data);
}

onelock_status onelock_jobs_count(onelock_store *store, const char *type, onelock_job_counts_fn each,
                                  void *data, onelock_error *error)
{
    view view = {.each_type = each, .data = data};
    onelock_status status = each ? view_begin(&view, store, type, error) : no_callback(error);
    if (status != ONELOCK_OK) {
        return status;
    }
    view.query = (sql_query){
        SQL_COUNT_JOBS, {BYTES(view.first.text), BYTES(view.last.text)}, pass_counts, .data = &view};
    return queue_leave(&view.queue, queue_read(&view.queue, &view.query, error), error);
}

static void pass_job(const char *const *cells, void *data)
{
    view *view = data;
    onelock_job job = job_from_row(view->queue.store, cells);
    bool whole = view->query.statement == SQL_SHOW_JOB;
    job.payload = whole ? cells[JOB_PAYLOAD] : NULL;
    job.payload_size = whole ? view->query.sizes[JOB_PAYLOAD] : (size_t)cell_number(cells[JOB_PAYLOAD]);
    view->last_id = job.id;
    view->each_job(&job, view->data);
}

onelock_status onelock_jobs_list(onelock_store *store, const char *type, onelock_job_state state,
                                 onelock_job_fn each, void *data, onelock_error *error)
{
    view view = {.each_job = each, .data = data};
    onelock_status status = each ? view_begin(&view, store, type, error) : no_callback(error);
    if (status != ONELOCK_OK) {
        return status;
    }
    do {
        view.query = (sql_query){SQL_LIST_JOBS,
                                 {BYTES(view.first.text), BYTES(view.last.text), NUMBER(view.last_id),
                                  NUMBER(state), NUMBER(PAGE_ROWS)},
                                 pass_job,
                                 .data = &view};
        status = queue_read(&view.queue, &view.query, error);
    } while (status == ONELOCK_OK && view.query.rows == PAGE_ROWS);
    return queue_leave(&view.queue, status, error);
}

static onelock_status no_such_job(int64_t id, onelock_error *error)
{
    return error_set(error, ONELOCK_INVALID, "there is no job %lld", (long long)id);
}

onelock_status onelock_jobs_show(onelock_store *store, int64_t id, onelock_job_fn show, void *data,
                                 onelock_error *error)
{
    view view = {.each_job = show, .data = data};
    onelock_status status = show ? view_begin(&view, store, NULL, error) : no_callback(error);
    if (status != ONELOCK_OK) {
        return status;
    }
    view.query = (sql_query){
        SQL_SHOW_JOB, {BYTES(view.first.text), BYTES(view.last.text), NUMBER(id)}, pass_job, .data = &view};
    status = queue_read(&view.queue, &view.query, error);
    return queue_leave(&view.queue,
                       status == ONELOCK_OK && view.query.rows == 0 ? no_such_job(id, error) : status, error);
}

/* `refused` has a bit for each state in which the change is not allowed. */
static onelock_status change_job(onelock_store *store, int64_t id, sql_statement statement, unsigned refused,
                                 const char *verb, onelock_error *error)
{
    view view = {.data = NULL};
    onelock_status status = view_begin(&view, store, NULL, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    sql_query begin = {.statement = SQL_BEGIN_JOBS};
    sql_query steps[] = {
        {SQL_LOCK_JOB, .values = {BYTES(view.first.text), BYTES(view.last.text), NUMBER(id)}},
        {statement, .values = {BYTES(view.first.text), BYTES(view.last.text), NUMBER(id)}},
    };
    status = queue_transact(&view.queue, &begin, steps, 2, 2, NULL, error);
    onelock_job_state state = (onelock_job_state)begin.numbers[0];
    if (status == ONELOCK_OK && begin.rows == 0) {
        status = no_such_job(id, error);
    } else if (status == ONELOCK_OK && (state > ONELOCK_JOB_CANCELLED || refused & 1u << state)) {
        status = error_set(error, ONELOCK_INVALID, "job %lld is %s, so it cannot be %s", (long long)id,
                           onelock_job_state_name(state), verb);
    }
    return queue_leave(&view.queue, status, error);
}

onelock_status onelock_jobs_retry(onelock_store *store, int64_t id, onelock_error *error)
{
    return change_job(store, id, SQL_RETRY_JOB, 1u << ONELOCK_JOB_RUNNING | 1u << ONELOCK_JOB_DONE, "retried",
                      error);
}

onelock_status onelock_jobs_cancel(onelock_store *store, int64_t id, onelock_error *error)
{
    return change_job(store, id, SQL_CANCEL_JOB, 1u << ONELOCK_JOB_DONE | 1u << ONELOCK_JOB_FAILED,
                      "cancelled", error);
}

onelock_status onelock_jobs_pause(onelock_store *store, const char *type, bool paused, onelock_error *error)
{
    view view = {.data = NULL};
    onelock_status status = view_begin(&view, store, type ? type : "", error);
    if (status != ONELOCK_OK) {
        return status;
    }
    sql_query steps[] = {
        {paused ? SQL_PAUSE_TYPE : SQL_RESUME_TYPE, .values = {BYTES(view.first.text)}},
        {SQL_ANNOUNCE_JOBS, .values = {BYTES(view.first.text)}},
    };
    status = queue_transact(&view.queue, &(sql_query){.statement = SQL_BEGIN_JOBS}, steps, 2, 2, NULL, error);
    return queue_leave(&view.queue, status, error);
}
