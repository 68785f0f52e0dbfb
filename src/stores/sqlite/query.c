/* Running a script on a SQLite connection. */
#include "stores/sqlite/store.h"

#include <stdlib.h>

static int bind_value(sqlite3_stmt *statement, int index, const sql_value *value)
{
    if (value->kind == VALUE_BYTES) {
        return sqlite3_bind_blob(statement, index, value->bytes, (int)value->number, SQLITE_STATIC);
    }
    if (value->kind == VALUE_NUMBERS) {
        buffer array = {0};
        if (!append_numbers(&array, "[", value, "]")) {
            buffer_free(&array);
            return SQLITE_NOMEM;
        }
        return sqlite3_bind_text(statement, index, array.bytes, -1, free);
    }
    return sqlite3_bind_int64(statement, index, value->number);
}

static int read_row(sqlite3_stmt *statement, sql_query *reader)
{
    int count = sqlite3_column_count(statement);
    const char *cells[COLUMNS_MAX];
    size_t sizes[COLUMNS_MAX];
    char numbers[COLUMNS_MAX][NUMBER_SIZE];
    for (int i = 0; i < count; i++) {
        int type = sqlite3_column_type(statement, i);
        if (type == SQLITE_INTEGER) {
            cells[i] = numbers[i];
            sizes[i] = (size_t)(write_number(numbers[i], sqlite3_column_int64(statement, i)) - numbers[i]);
            continue;
        }
        cells[i] = (const char *)sqlite3_column_text(statement, i);
        sizes[i] = (size_t)sqlite3_column_bytes(statement, i);
        if (!cells[i] && type != SQLITE_NULL &&
            sqlite3_errcode(sqlite3_db_handle(statement)) == SQLITE_NOMEM) {
            return SQLITE_NOMEM;
        }
    }
    query_add_row(reader, cells, sizes, (size_t)count);
    return SQLITE_OK;
}

static int run_statement(sqlite3_stmt *statement, const sql_query *query, sql_query *reader)
{
    int code = SQLITE_OK;
    for (int i = 1; i <= sqlite3_bind_parameter_count(statement) && code == SQLITE_OK; i++) {
        code = bind_value(statement, i, value_named(query, sqlite3_bind_parameter_name(statement, i), NULL));
    }
    while (code == SQLITE_OK && (code = sqlite3_step(statement)) == SQLITE_ROW) {
        code = read_row(statement, reader);
    }
    return code == SQLITE_DONE ? SQLITE_OK : code;
}

void cache_clear(statement_cache *cache)
{
    while (cache->count > 0) {
        sqlite3_finalize(cache->all[--cache->count].statement);
    }
}

/* Prepares the first statement of next->text. *is_cached tells whether the cache has it, and so will finalize
 * it. */
static int prepare(sqlite3 *connection, statement_cache *cache, struct prepared_statement *next,
                   bool *is_cached)
{
    for (size_t i = 0; cache && i < cache->count; i++) {
        if (cache->all[i].text == next->text) {
            *next = cache->all[i];
            *is_cached = true;
            return SQLITE_OK;
        }
    }
    int code = sqlite3_prepare_v2(connection, next->text, -1, &next->statement, &next->rest);
    /* A pragma may do its work as it is prepared. */
    *is_cached = cache && cache->count < CACHED_MAX && next->statement &&
                 !strstr(sqlite3_sql(next->statement), "PRAGMA");
    if (*is_cached) {
        cache->all[cache->count++] = *next;
    }
    return code;
}

sql_outcome run_script(sqlite3 *connection, statement_cache *cache, sql_query *script, onelock_error *error)
{
    query_reset(script);
    for (const sql_query *query = script; query; query = query->then) {
        for (struct prepared_statement next = {.text = sql_statements[query->statement]};
             next.text && *next.text; next.text = next.rest) {
            bool is_cached;
            errno = 0;
            int code = prepare(connection, cache, &next, &is_cached);
            code = code == SQLITE_OK ? run_statement(next.statement, query, script) : code;
            sql_outcome outcome = code == SQLITE_OK ? SQL_DONE : describe_code(connection, code, error);
            if (is_cached) {
                sqlite3_reset(next.statement);
                sqlite3_clear_bindings(next.statement);
            } else {
                sqlite3_finalize(next.statement);
            }
            if (outcome != SQL_DONE) {
                return outcome;
            }
        }
    }
    return SQL_DONE;
}
