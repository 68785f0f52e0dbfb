/* Running queries on a SQLite connection. */
#ifndef ONELOCK_STORES_SQLITE_SCRIPT_H
#define ONELOCK_STORES_SQLITE_SCRIPT_H

#include "driver/job_queue.h"

#include <sqlite3.h>

enum {
    PREPARED_MAX = 32
};

/* A connection's statements, kept because parsing costs more than a small batch does. */
typedef struct prepared {
    size_t count;
    struct prepared_statement {
        const char *text; /* in sql_statements */
        const char *rest;
        sqlite3_stmt *statement;
    } all[PREPARED_MAX];
} prepared;

/* Before the connection is closed. */
void prepared_clear(prepared *prepared);

/* `prepared` may be NULL. */
sql_outcome run_script(sqlite3 *connection, prepared *prepared, sql_query *script, onelock_error *error);

/* For one of SQLite's result codes. It also reads errno, so clear that before the call that failed. */
sql_outcome explain_code(sqlite3 *connection, int code, onelock_error *error);

/* For an errno value. */
sql_outcome explain_cause(int number, const char *message, onelock_error *error);

#endif
