#include "jobs/selection.h"

#include "base/error.h"

onelock_status selection_begin(selection *selection, onelock_store *store, const char *type,
                               onelock_error *error)
{
    *selection = (struct selection){.first_state = ONELOCK_JOB_WAITING, .last_state = ONELOCK_JOB_CANCELLED};
    onelock_status status = type ? check_type(type, error) : ONELOCK_OK;
    if (status != ONELOCK_OK || (status = queue_enter(&selection->queue, store, error)) != ONELOCK_OK) {
        return status;
    }
    char highest[ONELOCK_JOB_TYPE_MAX + 1] = "";
    memset(highest, 0xff, ONELOCK_JOB_TYPE_MAX);
    selection->first_type = store_type(store, type ? type : "\x01");
    selection->last_type = store_type(store, type ? type : highest);
    return ONELOCK_OK;
}

onelock_status selection_next_page(selection *selection, int64_t size, onelock_error *error)
{
    sql_query page = {SQL_FIND_PAGE, .values = {NUMBER(selection->last_id), NUMBER(size)}};
    onelock_status status = queue_read(&selection->queue, &page, error);
    selection->is_last_page = page.numbers[0] < size || page.numbers[1] == INT64_MAX;
    selection->first_id = selection->last_id + 1;
    selection->last_id = later(page.numbers[1], selection->last_id);
    return status;
}

sql_query selection_query(const selection *selection, sql_statement statement)
{
    return (sql_query){statement,
                       .values = {BYTES(selection->first_type.text), BYTES(selection->last_type.text),
                                  NUMBER(selection->first_id), NUMBER(selection->last_id),
                                  NUMBER(selection->first_state), NUMBER(selection->last_state)}};
}

onelock_status describe_missing_job(int64_t id, onelock_error *error)
{
    return error_set(error, ONELOCK_INVALID, "there is no job %lld", (long long)id);
}
