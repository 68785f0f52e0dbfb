/* Run-once's records, in a table that both methods share. */
#include "stores/sql/store.h"

#include <stdlib.h>

#define SWEEP_INTERVAL SECOND

enum {
    SWEEP_ROWS = 128
};

typedef struct record_reader {
    sql_query query;
    driver_record *record;
} record_reader;

static void copy_content(const char *const *cells, void *data)
{
    record_reader *reader = data;
    size_t size = reader->query.sizes[1];
    free(reader->record->bytes);
    *reader->record = (driver_record){malloc(size + 1), size, .keep = cell_number(cells[0]) * MICROSECOND};
    if (reader->record->bytes) {
        memcpy(reader->record->bytes, cells[1], size);
    }
}

onelock_status sql_get_record(void *handle, const char *name, bool holding, driver_record *record,
                              nanos deadline, onelock_error *error)
{
    sql_store *store = handle;
    record_reader reader = {{SQL_GET_RECORD, {BYTES(name)}, copy_content, .data = &reader}, record};
    onelock_status status = store->method->run(store, holding ? name : NULL, &reader.query, deadline, error);
    if (status != ONELOCK_OK || reader.query.numbers[0] <= 0) {
        free(record->bytes);
        *record = (driver_record){0};
        return status;
    }
    return record->bytes ? ONELOCK_OK : error_no_memory(error);
}

/* Deletes expired records. If it reaches its limit, the next put deletes more, so no backlog grows. */
static void sweep_if_due(sql_store *store, const char *held, nanos deadline)
{
    nanos now = clock_now();
    nanos due = store->next_record_sweep;
    if (now < due || !atomic_compare_exchange_strong(&store->next_record_sweep, &due, now + SWEEP_INTERVAL)) {
        return;
    }
    onelock_error ignored;
    sql_query sweep = {SQL_DELETE_EXPIRED_RECORDS, .values = {NUMBER(SWEEP_ROWS)}};
    if (store->method->run(store, held, &sweep, deadline, &ignored) == ONELOCK_OK &&
        sweep.numbers[0] == SWEEP_ROWS) {
        store->next_record_sweep = 0;
    }
}

onelock_status sql_put_record(void *handle, const driver_request *holder, const driver_record *record,
                              nanos deadline, onelock_error *error)
{
    sql_store *store = handle;
    onelock_status status = store->method->put_record(store, holder, record, deadline, error);
    if (status == ONELOCK_OK) {
        sweep_if_due(store, holder->name, deadline);
    }
    return status;
}

onelock_status sql_forget_record(void *handle, const char *name, bool *found, nanos deadline,
                                 onelock_error *error)
{
    sql_store *store = handle;
    sql_query forget = {SQL_FORGET_RECORD, .values = {BYTES(name)}};
    onelock_status status = store->method->run(store, NULL, &forget, deadline, error);
    *found = status == ONELOCK_OK && forget.numbers[0] == 1;
    return status;
}

onelock_status sql_read_clock(void *handle, const char *name, int64_t *unix_ms, nanos deadline,
                              onelock_error *error)
{
    (void)name;
    sql_store *store = handle;
    sql_query clock = {.statement = SQL_READ_CLOCK};
    onelock_status status = store->method->run(store, NULL, &clock, deadline, error);
    *unix_ms = clock.numbers[0] / 1000;
    return status;
}
