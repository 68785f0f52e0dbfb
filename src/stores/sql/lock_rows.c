/* The table of lock rows, which transactions lock with FOR UPDATE. */
#include "stores/sql/store.h"

static onelock_status run(sql_store *store, sql_query *query, onelock_error *error)
{
    return store_run(store, query, clock_now() + store->timeout, error);
}

static onelock_status add_row(void *store, const char *name, const char *remark, onelock_error *error)
{
    sql_query add = {SQL_ADD_ROW,
                     .values = {BYTES(name), BYTES(remark ? remark : ""), NUMBER(remark != NULL)}};
    return run(store, &add, error);
}

static onelock_status set_rows_enabled(void *store, const char *const *names, size_t count, bool enabled,
                                       size_t *missing, onelock_error *error)
{
    sql_query find = {SQL_FIND_ROWS, .values = {LIST(names, count)}};
    onelock_status status = run(store, &find, error);
    *missing = status == ONELOCK_OK ? count - (size_t)find.numbers[0] : 0;
    if (status != ONELOCK_OK || *missing > 0) {
        return status;
    }
    return run(store, &(sql_query){SQL_SET_ROWS_ENABLED, .values = {LIST(names, count), NUMBER(enabled)}},
               error);
}

typedef struct listing {
    onelock_row_fn each;
    void *data;
} listing;

static void read_row(const char *const *cells, void *data)
{
    const listing *listing = data;
    listing->each(&(onelock_row){cells[0], cells[1], cell_number(cells[2]) > 0}, listing->data);
}

static onelock_status list_rows(void *store, const char *prefix, onelock_row_fn each, void *data,
                                onelock_error *error)
{
    return store_scan(store, SQL_LIST_ROWS, prefix, read_row, &(listing){each, data}, error);
}

const sql_admin the_sql_admin = {schema_definition, add_row, set_rows_enabled, list_rows};
