/* The schema and the lock rows of the stores that are databases. */
#include "base/error.h"
#include "core/store.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct row_name {
    char text[ONELOCK_KEY_MAX + 1];
} row_name;

static onelock_status check_database(const onelock_store *store, onelock_error *error)
{
    onelock_status status = store_check(store, error);
    if (status == ONELOCK_OK && !store->driver->schema) {
        return error_set(error, ONELOCK_UNSUPPORTED, "%.200s has no tables: only mysql:// and postgres:// do",
                         store->name);
    }
    return status;
}

/* Returns the length that the whole name needs. */
static int name_row(row_name *row, const char *name, size_t stripes, size_t index)
{
    return stripes ? snprintf(row->text, sizeof row->text, "%s#%zu", name, index)
                   : snprintf(row->text, sizeof row->text, "%s", name);
}

static onelock_status check_rows(const onelock_store *store, const char *name, size_t stripes,
                                 onelock_error *error)
{
    onelock_status status = check_database(store, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    if (stripes > ONELOCK_STRIPES_MAX) {
        return error_set(error, ONELOCK_INVALID, "a name has at most %d stripes, not %zu",
                         ONELOCK_STRIPES_MAX, stripes);
    }
    if (!name || !*name || name_row(&(row_name){""}, name, stripes, stripes - 1) > ONELOCK_KEY_MAX) {
        return error_set(error, ONELOCK_INVALID, "a row's name is 1 to %d bytes, with its stripe's number",
                         ONELOCK_KEY_MAX);
    }
    return ONELOCK_OK;
}

static onelock_status finish(const onelock_store *store, onelock_status status, const onelock_error *failure,
                             onelock_error *error)
{
    return status == ONELOCK_OK ? error_clear(error) : store_blame(store, failure, error);
}

onelock_status onelock_schema(onelock_store *store, const char **sql, onelock_error *error)
{
    if (!sql) {
        return error_set(error, ONELOCK_INVALID, "there is no place for the schema");
    }
    onelock_status status = check_database(store, error);
    *sql = status == ONELOCK_OK ? store->driver->schema : NULL;
    return status == ONELOCK_OK ? error_clear(error) : status;
}

onelock_status onelock_rows_add(onelock_store *store, const char *name, size_t stripes, const char *remark,
                                onelock_error *error)
{
    onelock_status status = check_rows(store, name, stripes, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    if (remark && strlen(remark) > ONELOCK_REMARK_MAX) {
        return error_set(error, ONELOCK_INVALID, "a remark is at most %d bytes", ONELOCK_REMARK_MAX);
    }
    onelock_error failure;
    for (size_t i = 0; i < (stripes ? stripes : 1) && status == ONELOCK_OK; i++) {
        row_name row;
        name_row(&row, name, stripes, i);
        status = store->driver->add_row(store->driver_store, row.text, remark, &failure);
    }
    return finish(store, status, &failure, error);
}

onelock_status onelock_rows_enable(onelock_store *store, const char *name, size_t stripes, bool enabled,
                                   onelock_error *error)
{
    onelock_status status = check_rows(store, name, stripes, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    size_t count = stripes ? stripes : 1;
    const char **names = malloc(count * (sizeof *names + sizeof(row_name)));
    if (!names) {
        return error_no_memory(error);
    }
    row_name *rows = (row_name *)(names + count);
    for (size_t i = 0; i < count; i++) {
        name_row(&rows[i], name, stripes, i);
        names[i] = rows[i].text;
    }
    size_t missing = 0;
    onelock_error failure;
    status = store->driver->switch_rows(store->driver_store, names, count, enabled, &missing, &failure);
    free(names);
    if (status == ONELOCK_OK && missing > 0 && stripes) {
        return error_set(error, ONELOCK_INVALID,
                         "%zu of the %zu stripes of " KEY_FORMAT " are missing: nothing was changed", missing,
                         stripes, name);
    }
    if (status == ONELOCK_OK && missing > 0) {
        return error_set(error, ONELOCK_INVALID, "there is no lock row " KEY_FORMAT, name);
    }
    return finish(store, status, &failure, error);
}

onelock_status onelock_rows_list(onelock_store *store, const char *prefix, onelock_row_fn each, void *data,
                                 onelock_error *error)
{
    onelock_status status =
        prefix && *prefix ? check_rows(store, prefix, 0, error) : check_database(store, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    if (!each) {
        return error_set(error, ONELOCK_INVALID, "there is no function to give the rows to");
    }
    onelock_error failure;
    status = store->driver->list_rows(store->driver_store, prefix ? prefix : "", each, data, &failure);
    return finish(store, status, &failure, error);
}
