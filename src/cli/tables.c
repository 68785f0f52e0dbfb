/* schema and rows. */
#include "format.h"

#include <onelock/sql.h>
#include <stdio.h>
#include <string.h>

/* Rows are printed as they come, so the width cannot depend on them. */
enum {
    NAME_COLUMNS = 32
};

onelock_status print_schema(const options *options, onelock_store *store, onelock_error *error)
{
    (void)options;
    const char *sql;
    onelock_status status = onelock_schema(store, &sql, error);
    if (status == ONELOCK_OK) {
        fputs(sql, stdout);
    }
    return status;
}

static void print_row(const onelock_row *row, void *data)
{
    bool *has_heading = data;
    if (!*has_heading) {
        printf("%-*s  %-8s  %s\n", NAME_COLUMNS, "NAME", "STATE", "REMARK");
        *has_heading = true;
    }
    print_cell(row->name, NAME_COLUMNS);
    printf("%-8s  %s\n", row->enabled ? "enabled" : "disabled", printable_or_dash(row->remark).text);
}

static void append_row(const onelock_row *row, void *array)
{
    json_t *object = json_object();
    set_text(object, "name", row->name);
    set_text(object, "remark", *row->remark ? row->remark : NULL);
    json_object_set_new(object, "enabled", json_boolean(row->enabled));
    json_array_append_new(array, object);
}

onelock_status list_rows(const options *options, onelock_store *store, onelock_error *error)
{
    if (!options->json) {
        return onelock_rows_list(store, options->words[0], print_row, &(bool){false}, error);
    }
    json_t *array = json_array();
    onelock_status status = onelock_rows_list(store, options->words[0], append_row, array, error);
    if (status == ONELOCK_OK) {
        print_json(array);
    } else {
        json_decref(array);
    }
    return status;
}

onelock_status add_rows(const options *options, onelock_store *store, onelock_error *error)
{
    return onelock_rows_add(store, options->words[0], (size_t)options->stripes, options->remark, error);
}

onelock_status set_rows_enabled(const options *options, onelock_store *store, onelock_error *error)
{
    bool enabled = strcmp(options->subcommand->name, "rows enable") == 0;
    return onelock_rows_enable(store, options->words[0], (size_t)options->stripes, enabled, error);
}
