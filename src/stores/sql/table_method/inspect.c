/* Inspecting, listing and breaking lease rows. */
#include "stores/sql/store.h"

/* Two of the columns of SQL_LIST_HOLDS. */
enum {
    WAITERS = 7,
    HOLDERS = 8
};

static void add_holder(const char *const *cells, void *data)
{
    driver_sink *sink = data;
    onelock_info info = {
        .key = cells[0],
        .held = true,
        .host = cells[1],
        .pid = cell_number(cells[2]),
        .label = cells[3],
        .since_ms = cell_number(cells[4]) / 1000,
        .token = (uint64_t)cell_number(cells[5]),
        .remaining_ms = later(cell_number(cells[6]), 0) / 1000,
        .waiters = (size_t)cell_number(cells[WAITERS]),
        .holders = (size_t)cell_number(cells[HOLDERS]),
        .shared = cell_number(cells[9]) < 0,
        .permits = (uint32_t)later(cell_number(cells[9]), 0),
    };
    sink->add(sink, &info);
}

static void add_claim(const char *const *cells, void *data)
{
    driver_sink *sink = data;
    sink->add_claim(sink, cell_number(cells[0]) == 1,
                    &(onelock_claim){cells[1], cell_number(cells[2]), cells[3],
                                     .since_ms = cell_number(cells[4]) / 1000});
}

static onelock_status table_inspect(sql_store *store, const char *name, driver_sink *sink, nanos deadline,
                                    onelock_error *error)
{
    sql_query find = {SQL_LIST_HOLDS, {BYTES(name), BYTES(name), NUMBER(1)}, add_holder, .data = sink};
    onelock_status status = store_run(store, &find, deadline, error);
    if (status == ONELOCK_OK && find.rows == 0) {
        sink->add(sink, &(onelock_info){.key = name});
    } else if (status == ONELOCK_OK && find.numbers[WAITERS] + find.numbers[HOLDERS] > 1) {
        status = store_run(store, &(sql_query){SQL_LIST_CLAIMS, {BYTES(name)}, add_claim, .data = sink},
                           deadline, error);
    }
    return status;
}

static onelock_status table_list(sql_store *store, const char *prefix, driver_sink *sink,
                                 onelock_error *error)
{
    return store_scan(store, SQL_LIST_HOLDS, prefix, add_holder, sink, error);
}

static onelock_status table_break(sql_store *store, const char *name, bool force, bool *broken,
                                  uint64_t *token, nanos deadline, onelock_error *error)
{
    (void)force;
    sql_query end = {SQL_BREAK, .values = {BYTES(name)}};
    onelock_status status = store_run(store, &end, deadline, error);
    if (status == ONELOCK_OK && end.rows > 0) {
        *broken = true;
        *token = (uint64_t)end.numbers[0];
    }
    return status;
}

const sql_inspector table_inspector = {table_inspect, table_list, table_break};
