/* The job queue of file://, in a SQLite database. */
#ifndef ONELOCK_STORES_SQLITE_STORE_H
#define ONELOCK_STORES_SQLITE_STORE_H

#include "base/signal_guard.h"
#include "driver/job_queue.h"

#include <sqlite3.h>

/* ---- query.c ---- */

enum {
    CACHED_MAX = 64
};

/* A connection's prepared statements. They are kept because parsing costs more than running a small batch. */
typedef struct statement_cache {
    size_t count;
    struct prepared_statement {
        const char *text; /* in sql_statements */
        const char *rest;
        sqlite3_stmt *statement;
    } all[CACHED_MAX];
} statement_cache;

/* Call it before the connection is closed. */
void cache_clear(statement_cache *cache);

/* `cache` may be NULL. */
sql_outcome run_script(sqlite3 *connection, statement_cache *cache, sql_query *script, onelock_error *error);

/* ---- errors.c ---- */

/* For one of SQLite's result codes. It also reads errno, so clear that before the call that may fail. */
sql_outcome describe_code(sqlite3 *connection, int code, onelock_error *error);
sql_outcome describe_errno(int number, const char *message, onelock_error *error);

/* Whether the disk is so full that a write to the memory-mapped WAL index could raise SIGBUS. */
bool is_too_full_to_map(const char *path);

/* Until signal_guard_end, a write past the file size limit fails with EFBIG, and SIGXFSZ is not delivered. */
signal_guard block_size_signal(void);

/* ---- merge.c ---- */

/* Moves the jobs of `source` into `target`, which has its tables, and gives them new ids. `source` is
 * removed, unless it also has an application's tables. If another connection has `source` open, or after any
 * failure, its jobs stay in it. */
void merge_database(const char *source, const char *target);

#endif
