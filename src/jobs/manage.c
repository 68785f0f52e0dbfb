/* Retrying, cancelling and purging jobs, and pausing a type. */
#include "base/error.h"
#include "jobs/selection.h"

#define STATE_BIT(state) (1u << ONELOCK_JOB_##state)

enum {
    PAGE_JOBS = 2000
};

typedef struct change {
    sql_statement statement;
    const char *verb;
    unsigned allowed_states;
    onelock_job_state first_default_state;
    onelock_job_state last_default_state;
} change;

static const change retry = {SQL_RETRY_JOBS, "retried",
                             STATE_BIT(WAITING) | STATE_BIT(FAILED) | STATE_BIT(CANCELLED),
                             ONELOCK_JOB_FAILED, ONELOCK_JOB_FAILED};
static const change cancel = {SQL_CANCEL_JOBS, "cancelled", STATE_BIT(WAITING) | STATE_BIT(RUNNING),
                              ONELOCK_JOB_WAITING, ONELOCK_JOB_RUNNING};
static const change purge = {SQL_PURGE_JOBS, "purged",
                             STATE_BIT(WAITING) | STATE_BIT(DONE) | STATE_BIT(FAILED) | STATE_BIT(CANCELLED),
                             ONELOCK_JOB_DONE, ONELOCK_JOB_CANCELLED};

static bool allows(const change *change, onelock_job_state state)
{
    return state <= ONELOCK_JOB_CANCELLED && change->allowed_states >> state & 1;
}

/* `begin` gets a row with the former state of each selected job. */
static onelock_status change_page(selection *selection, const change *change, sql_query *begin,
                                  onelock_error *error)
{
    *begin = (sql_query){.statement = SQL_BEGIN_JOBS};
    sql_query steps[] = {selection_query(selection, SQL_LOCK_JOBS),
                         selection_query(selection, change->statement)};
    return queue_transact(&selection->queue, begin, steps, 2, 2, NULL, error);
}

static onelock_status change_one(onelock_store *store, int64_t id, const change *change, onelock_error *error)
{
    selection selection;
    onelock_status status = selection_begin(&selection, store, NULL, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    selection.first_id = selection.last_id = id;
    sql_query begin;
    status = change_page(&selection, change, &begin, error);
    onelock_job_state state = (onelock_job_state)begin.numbers[0];
    bool is_repeat = change == &cancel && state == ONELOCK_JOB_CANCELLED;
    if (status == ONELOCK_OK && begin.rows == 0) {
        status = describe_missing_job(id, error);
    } else if (status == ONELOCK_OK && !allows(change, state) && !is_repeat) {
        status = error_set(error, ONELOCK_INVALID, "job %lld is %s, so it cannot be %s", (long long)id,
                           onelock_job_state_name(state), change->verb);
    }
    return queue_leave(&selection.queue, status, error);
}

onelock_status onelock_jobs_retry(onelock_store *store, int64_t id, onelock_error *error)
{
    return change_one(store, id, &retry, error);
}

onelock_status onelock_jobs_cancel(onelock_store *store, int64_t id, onelock_error *error)
{
    return change_one(store, id, &cancel, error);
}

static onelock_status change_all(onelock_store *store, const char *type, onelock_job_state state,
                                 const change *change, int64_t *count, onelock_error *error)
{
    int64_t ignored;
    count = count ? count : &ignored;
    *count = 0;
    if (state != ONELOCK_JOB_ANY && !allows(change, state)) {
        return error_set(error, ONELOCK_INVALID, "%s jobs cannot be %s", onelock_job_state_name(state),
                         change->verb);
    }
    selection selection;
    onelock_status status = selection_begin(&selection, store, type, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    selection.first_state = state == ONELOCK_JOB_ANY ? change->first_default_state : state;
    selection.last_state = state == ONELOCK_JOB_ANY ? change->last_default_state : state;
    while (status == ONELOCK_OK && !selection.is_last_page) {
        sql_query begin;
        if ((status = selection_next_page(&selection, PAGE_JOBS, error)) == ONELOCK_OK &&
            (status = change_page(&selection, change, &begin, error)) == ONELOCK_OK) {
            *count += (int64_t)begin.rows;
        }
    }
    return queue_leave(&selection.queue, status, error);
}

onelock_status onelock_jobs_retry_all(onelock_store *store, const char *type, onelock_job_state state,
                                      int64_t *count, onelock_error *error)
{
    return change_all(store, type, state, &retry, count, error);
}

onelock_status onelock_jobs_cancel_all(onelock_store *store, const char *type, onelock_job_state state,
                                       int64_t *count, onelock_error *error)
{
    return change_all(store, type, state, &cancel, count, error);
}

onelock_status onelock_jobs_purge(onelock_store *store, const char *type, onelock_job_state state,
                                  int64_t *count, onelock_error *error)
{
    return change_all(store, type, state, &purge, count, error);
}

onelock_status onelock_jobs_pause(onelock_store *store, const char *type, bool paused, onelock_error *error)
{
    selection selection;
    onelock_status status = selection_begin(&selection, store, type ? type : "", error);
    if (status != ONELOCK_OK) {
        return status;
    }
    sql_query steps[] = {
        {paused ? SQL_PAUSE_TYPE : SQL_RESUME_TYPE, .values = {BYTES(selection.first_type.text)}},
        {SQL_ANNOUNCE_JOBS, .values = {BYTES(selection.first_type.text)}},
    };
    status =
        queue_transact(&selection.queue, &(sql_query){.statement = SQL_BEGIN_JOBS}, steps, 2, 2, NULL, error);
    return queue_leave(&selection.queue, status, error);
}
