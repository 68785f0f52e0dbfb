#include "driver/sql_query.h"

#include <stdlib.h>

void query_reset(sql_query *query)
{
    query->rows = 0;
    for (size_t i = 0; i < COLUMNS_MAX; i++) {
        query->numbers[i] = -1;
    }
    if (query->forget_rows) {
        query->forget_rows(query->data);
    }
}

bool append_numbers(buffer *out, const char *open, const sql_value *value, const char *close)
{
    /* So that it grows at most once. */
    buffer_reserve(out, (size_t)value->number * NUMBER_SIZE);
    buffer_append_text(out, open);
    for (int64_t i = 0; i < value->number; i++) {
        buffer_append(out, ",", i > 0);
        buffer_append_number(out, value->numbers[i]);
    }
    return buffer_append_text(out, close);
}

int64_t cell_number(const char *cell)
{
    return *cell ? strtoll(cell, NULL, 10) : -1;
}

void query_add_row(sql_query *query, const char *const *cells, const size_t *sizes, size_t count)
{
    if (!query) {
        return;
    }
    const char *row[COLUMNS_MAX];
    for (size_t i = 0; i < COLUMNS_MAX; i++) {
        row[i] = i < count && cells[i] ? cells[i] : "";
        query->sizes[i] = i < count ? sizes[i] : 0;
        if (query->rows == 0) {
            query->numbers[i] = cell_number(row[i]);
        }
    }
    query->rows++;
    if (query->read_row) {
        query->read_row(row, query->data);
    }
}

void query_add_receipt(sql_query *reader, const sql_query *answered, int64_t insert_id)
{
    char index[NUMBER_SIZE];
    char id[NUMBER_SIZE];
    const size_t sizes[] = {(size_t)(write_number(index, answered->values[0].number) - index),
                            (size_t)(write_number(id, insert_id) - id), 1};
    if (insert_id != 0) {
        query_add_row(reader, (const char *[]){index, id, "1"}, sizes, 3);
    }
}
