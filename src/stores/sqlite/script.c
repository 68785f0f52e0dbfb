#include "stores/sqlite/script.h"

#include "base/error.h"
#include "stores/sqlite/disk.h"

#include <stdlib.h>

static onelock_status status_of(int code)
{
    switch (code & 0xff) {
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
    case SQLITE_PROTOCOL:
    case SQLITE_SCHEMA:
    case SQLITE_INTERRUPT:
    case SQLITE_IOERR:
        return ONELOCK_UNAVAILABLE;
    case SQLITE_NOMEM:
    case SQLITE_FULL:
        return ONELOCK_EXHAUSTED;
    case SQLITE_PERM:
    case SQLITE_AUTH:
    case SQLITE_READONLY:
    case SQLITE_CANTOPEN:
        return ONELOCK_DENIED;
    default:
        return ONELOCK_INVALID;
    }
}

static bool is_clear_cause(int number)
{
    return number == ENOSPC || number == EDQUOT || number == EFBIG || number == EMFILE || number == ENFILE ||
           number == ENOMEM || number == EACCES || number == EROFS;
}

/* The errno value behind a result code, or 0. SQLite loses it when a commit fails, so there are other ways.
 */
static int cause_of(sqlite3 *connection, int code, int last_errno)
{
    int kind = code & 0xff;
    if (kind != SQLITE_IOERR && kind != SQLITE_CANTOPEN && kind != SQLITE_FULL) {
        return 0;
    }
    if (size_signal_is_pending()) {
        return EFBIG;
    }
    if (is_clear_cause(last_errno)) {
        return last_errno;
    }
    int number = kind == SQLITE_FULL ? 0 : sqlite3_system_errno(connection);
    const char *path = sqlite3_db_filename(connection, "main");
    return !is_clear_cause(number) && path && is_full(path) ? ENOSPC : number;
}

sql_outcome explain_cause(int number, const char *message, onelock_error *error)
{
    if (number == ENOSPC) {
        message = "the disk is full";
    } else if (number == EFBIG) {
        message = "it has reached the file size limit (ulimit -f)";
    }
    bool lacks_feature = number == ENODEV || number == ENOLCK || number == ENOSYS || number == EOPNOTSUPP;
    onelock_status status = lacks_feature ? ONELOCK_UNSUPPORTED : error_status_of(number);
    error_format(error, number == EFBIG ? ONELOCK_EXHAUSTED : status, number, "the jobs' SQLite database: %s",
                 message);
    return SQL_REFUSED;
}

sql_outcome explain_code(sqlite3 *connection, int code, onelock_error *error)
{
    int number = cause_of(connection, code, errno);
    const char *message = code == SQLITE_NOMEM ? sqlite3_errstr(code) : sqlite3_errmsg(connection);
    if (number) {
        return explain_cause(number, message, error);
    }
    bool is_damaged = (code & 0xff) == SQLITE_CORRUPT || (code & 0xff) == SQLITE_NOTADB;
    error_format(error, status_of(code), 0, "the jobs' SQLite database: %s%s", message,
                 is_damaged ? ": restore the file, or remove it to start with no jobs" : "");
    if ((code & 0xff) == SQLITE_BUSY) {
        return SQL_CONFLICT;
    }
    return strstr(message, "no such table") ? SQL_NO_TABLE : SQL_REFUSED;
}

static int bind_value(sqlite3_stmt *statement, int index, const sql_value *value)
{
    if (value->kind == VALUE_BYTES) {
        return sqlite3_bind_blob(statement, index, value->bytes, (int)value->number, SQLITE_STATIC);
    }
    if (value->kind == VALUE_NUMBERS) {
        char *array = numbers_between('[', value, ']');
        return array ? sqlite3_bind_text(statement, index, array, -1, free) : SQLITE_NOMEM;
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
        code = bind_value(statement, i, &query->values[sqlite3_bind_parameter_name(statement, i)[1] - '1']);
    }
    while (code == SQLITE_OK && (code = sqlite3_step(statement)) == SQLITE_ROW) {
        code = read_row(statement, reader);
    }
    return code == SQLITE_DONE ? SQLITE_OK : code;
}

void prepared_clear(prepared *prepared)
{
    while (prepared->count > 0) {
        sqlite3_finalize(prepared->all[--prepared->count].statement);
    }
}

/* Prepares the first statement of next->text. *kept tells whether `prepared` has it, and so will finalize it.
 */
static int prepare(sqlite3 *connection, prepared *prepared, struct prepared_statement *next, bool *kept)
{
    for (size_t i = 0; prepared && i < prepared->count; i++) {
        if (prepared->all[i].text == next->text) {
            *next = prepared->all[i];
            *kept = true;
            return SQLITE_OK;
        }
    }
    int code = sqlite3_prepare_v2(connection, next->text, -1, &next->statement, &next->rest);
    /* A pragma may do its work as it is prepared. */
    *kept = prepared && prepared->count < PREPARED_MAX && next->statement &&
            !strstr(sqlite3_sql(next->statement), "PRAGMA");
    if (*kept) {
        prepared->all[prepared->count++] = *next;
    }
    return code;
}

sql_outcome run_script(sqlite3 *connection, prepared *prepared, sql_query *script, onelock_error *error)
{
    query_reset(script);
    for (const sql_query *query = script; query; query = query->then) {
        for (struct prepared_statement next = {.text = sql_statements[query->statement]};
             next.text && *next.text; next.text = next.rest) {
            bool kept;
            errno = 0;
            int code = prepare(connection, prepared, &next, &kept);
            code = code == SQLITE_OK ? run_statement(next.statement, query, script) : code;
            sql_outcome outcome = code == SQLITE_OK ? SQL_DONE : explain_code(connection, code, error);
            if (kept) {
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
