/* Run-once's records, in a table that both methods share. */
#include "base/error.h"
#include "stores/sql/store.h"

#include <stdlib.h>

#define SWEEP_EVERY SECOND

enum {
    SWEEP_ROWS = 128
};

typedef struct reading {
    sql_query query;
    driver_record *record;
} reading;

static void keep_content(const char *const *cells, void *data)
{
    reading *reading = data;
    size_t size = reading->query.sizes[1];
    free(reading->record->bytes);
    *reading->record = (driver_record){malloc(size + 1), size, .keep = cell_number(cells[0]) * MICROSECOND};
    if (reading->record->bytes) {
        memcpy(reading->record->bytes, cells[1], size);
    }
}

onelock_status results_get(void *handle, const char *name, bool holding, driver_record *record,
                           nanos deadline, onelock_error *error)
{
    sql_store *store = handle;
    reading reading = {{SQL_GET_RECORD, {BYTES(name)}, keep_content, .data = &reading}, record};
    onelock_status status = store->method->ask(store, holding ? name : NULL, &reading.query, deadline, error);
    if (status != ONELOCK_OK || reading.query.numbers[0] <= 0) {
        free(record->bytes);
        *record = (driver_record){0};
        return status;
    }
    return record->bytes ? ONELOCK_OK : error_no_memory(error);
}

/* A sweep that fills its limit is followed by another at the next put, so sweeps keep up with any rate. */
static void sweep_if_due(sql_store *store, const char *held, nanos deadline)
{
    nanos now = clock_now();
    nanos due = store->next_results_sweep;
    if (now < due || !atomic_compare_exchange_strong(&store->next_results_sweep, &due, now + SWEEP_EVERY)) {
        return;
    }
    onelock_error ignored;
    sql_query sweep = {SQL_DELETE_EXPIRED_RECORDS, .values = {NUMBER(SWEEP_ROWS)}};
    if (store->method->ask(store, held, &sweep, deadline, &ignored) == ONELOCK_OK &&
        sweep.numbers[0] == SWEEP_ROWS) {
        store->next_results_sweep = 0;
    }
}

onelock_status results_put(void *handle, const driver_request *holder, const driver_record *record,
                           nanos deadline, onelock_error *error)
{
    sql_store *store = handle;
    onelock_status status = store->method->calls.put_record(store, holder, record, deadline, error);
    if (status == ONELOCK_OK) {
        sweep_if_due(store, holder->name, deadline);
    }
    return status;
}

onelock_status results_forget(void *handle, const char *name, bool *found, nanos deadline,
                              onelock_error *error)
{
    sql_store *store = handle;
    sql_query forget = {SQL_FORGET_RECORD, .values = {BYTES(name)}};
    onelock_status status = store->method->ask(store, NULL, &forget, deadline, error);
    *found = status == ONELOCK_OK && forget.numbers[0] == 1;
    return status;
}
