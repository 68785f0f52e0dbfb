/* The schema and the lock rows of the stores that are databases. */
#include "base/error.h"
#include "core/store.h"
#include "driver/sql_admin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct row_name {
    char text[ONELOCK_KEY_MAX + 1];
} row_name;

/* After a success, call store_leave. */
static onelock_status enter_database(onelock_store *store, use_mark *use, onelock_error *error)
{
    onelock_status status = store_enter(store, use, error);
    if (status == ONELOCK_OK && !store->driver->sql_admin) {
        status = error_set(error, ONELOCK_UNSUPPORTED,
                           "%.200s has no tables: only mysql:// and postgres:// do", store->name);
        store_leave(store, use);
    }
    return status;
}

static onelock_status leave_database(onelock_store *store, use_mark *use, onelock_status status,
                                     const onelock_error *failure, onelock_error *error)
{
    status = status == ONELOCK_OK ? error_clear(error) : store_prefix_error(store, failure, error);
    store_leave(store, use);
    return status;
}

/* Returns the length that the whole name needs. */
static int name_row(row_name *row, const char *name, size_t stripes, size_t index)
{
    return stripes ? snprintf(row->text, sizeof row->text, "%s#%zu", name, index)
                   : snprintf(row->text, sizeof row->text, "%s", name);
}

static onelock_status check_name(const char *name, size_t stripes, onelock_error *error)
{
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

onelock_status onelock_schema(onelock_store *store, const char **sql, onelock_error *error)
{
    if (!sql) {
        return error_set(error, ONELOCK_INVALID, "the `sql` argument is NULL");
    }
    *sql = NULL;
    use_mark use;
    onelock_status status = enter_database(store, &use, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    *sql = store->driver->sql_admin->schema(store->driver_store);
    return leave_database(store, &use, ONELOCK_OK, NULL, error);
}

onelock_status onelock_rows_add(onelock_store *store, const char *name, size_t stripes, const char *remark,
                                onelock_error *error)
{
    if (remark && strlen(remark) > ONELOCK_REMARK_MAX) {
        return error_set(error, ONELOCK_INVALID, "a remark is at most %d bytes", ONELOCK_REMARK_MAX);
    }
    use_mark use;
    onelock_status status = check_name(name, stripes, error);
    if (status != ONELOCK_OK || (status = enter_database(store, &use, error)) != ONELOCK_OK) {
        return status;
    }
    onelock_error failure;
    for (size_t i = 0; i < (stripes ? stripes : 1) && status == ONELOCK_OK; i++) {
        row_name row;
        name_row(&row, name, stripes, i);
        status = store->driver->sql_admin->add_row(store->driver_store, row.text, remark, &failure);
    }
    return leave_database(store, &use, status, &failure, error);
}

static onelock_status set_rows_enabled(const onelock_store *store, const char *name, size_t stripes,
                                       bool enabled, onelock_error *error)
{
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
    onelock_status status = store->driver->sql_admin->set_rows_enabled(store->driver_store, names, count,
                                                                       enabled, &missing, error);
    free(names);
    if (status != ONELOCK_OK || missing == 0) {
        return status;
    }
    return stripes ? error_set(error, ONELOCK_INVALID,
                               KEY_FORMAT " lacks %zu of those %zu stripes: nothing was changed", name,
                               missing, stripes)
                   : error_set(error, ONELOCK_INVALID, "there is no lock row " KEY_FORMAT, name);
}

onelock_status onelock_rows_enable(onelock_store *store, const char *name, size_t stripes, bool enabled,
                                   onelock_error *error)
{
    use_mark use;
    onelock_status status = check_name(name, stripes, error);
    if (status != ONELOCK_OK || (status = enter_database(store, &use, error)) != ONELOCK_OK) {
        return status;
    }
    onelock_error failure;
    status = set_rows_enabled(store, name, stripes, enabled, &failure);
    return leave_database(store, &use, status, &failure, error);
}

onelock_status onelock_rows_list(onelock_store *store, const char *prefix, onelock_row_fn each, void *data,
                                 onelock_error *error)
{
    if (!each) {
        return error_set(error, ONELOCK_INVALID, "the `each` argument is NULL");
    }
    use_mark use;
    onelock_status status = prefix && *prefix ? check_name(prefix, 0, error) : ONELOCK_OK;
    if (status != ONELOCK_OK || (status = enter_database(store, &use, error)) != ONELOCK_OK) {
        return status;
    }
    onelock_error failure;
    status =
        store->driver->sql_admin->list_rows(store->driver_store, prefix ? prefix : "", each, data, &failure);
    return leave_database(store, &use, status, &failure, error);
}
