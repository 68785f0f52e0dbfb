/* Locked transactions and adding jobs as steps, for the authors of language bindings. The library
 * gives each statement, and the binding runs it on the application's own connection, with any SQL driver:
 *
 *     const onelock_sql_step *step = onelock_sql_next(call, NULL);
 *     while (step->action != ONELOCK_SQL_DONE) {
 *         do the step, and fill in a reply;
 *         step = onelock_sql_next(call, &reply);
 *     }
 *
 * No function here blocks, except after ONELOCK_SQL_ASK_STORE. One thread at a time may use a call. */
#ifndef ONELOCK_STATEMENTS_H
#define ONELOCK_STATEMENTS_H

#include <onelock/jobs.h>
#include <onelock/transaction.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ONELOCK_SQL_ROWS_MAX 16   /* a reply may leave out further rows */
#define ONELOCK_SQL_COLUMNS_MAX 8 /* and further columns */

/* ---- The application's connection ---- */

typedef enum onelock_sql_database {
    ONELOCK_SQL_MYSQL = 1, /* or MariaDB */
    ONELOCK_SQL_POSTGRES = 2
} onelock_sql_database;

typedef enum onelock_sql_placeholders {
    ONELOCK_SQL_DOLLAR = 0,        /* $1: libpq, asyncpg */
    ONELOCK_SQL_QUESTION_MARK = 1, /* ?: JDBC */
    ONELOCK_SQL_PERCENT = 2        /* %s: psycopg, Django. In a statement with values, a % is written %% */
} onelock_sql_placeholders;

/* What the SQL driver knows about the connection's transaction. */
typedef enum onelock_sql_state {
    ONELOCK_SQL_STATE_UNKNOWN = 0, /* the library asks the server when it needs to know */
    ONELOCK_SQL_IDLE = 1,
    ONELOCK_SQL_IN_TRANSACTION = 2,
    ONELOCK_SQL_ABORTED = 3, /* on PostgreSQL, after a statement has failed */
    ONELOCK_SQL_IN_QUERY = 4 /* a result has not been read */
} onelock_sql_state;

/* Make one with ONELOCK_SQL_CONNECTION. Adding jobs needs only the first two members after `size`. */
typedef struct onelock_sql_connection {
    size_t size ONELOCK_ZERO_; /* sizeof(onelock_sql_connection) */
    onelock_sql_database database ONELOCK_ZERO_;
    onelock_sql_placeholders placeholders ONELOCK_ZERO_;
    const char *server_version ONELOCK_ZERO_; /* as the handshake gave it: "17.2", "10.11.6-MariaDB" */

    /* On PostgreSQL, `state` must be known. On MySQL, `state` and `driver_begins` are hints that the server
     * checks: with ONELOCK_SQL_IDLE, one free key takes fewer statements. */
    onelock_sql_state state ONELOCK_ZERO_;
    bool driver_begins ONELOCK_ZERO_;     /* the driver sends BEGIN by itself, because autocommit is off */
    bool single_statements ONELOCK_ZERO_; /* the driver cannot run several statements in one text */

    /* On MySQL, the id from the handshake. Set it only if the driver can send `next_text`. The server checks
     * the id, because a proxy has ids of its own, and may not accept pipelining. */
    uint64_t connection_id ONELOCK_ZERO_;
} onelock_sql_connection;

#define ONELOCK_SQL_CONNECTION(...) ONELOCK_SIZED_(onelock_sql_connection, __VA_ARGS__)

/* ---- Steps ---- */

typedef enum onelock_sql_action {
    ONELOCK_SQL_DONE = 0, /* read `result` and `state`, and free the call */
    ONELOCK_SQL_RUN = 1,  /* run `text` with `values` */
    /* Run `text`. On PostgreSQL with driver_begins, you may use the driver's own commit or rollback. */
    ONELOCK_SQL_COMMIT = 2,
    ONELOCK_SQL_ROLLBACK = 3,
    ONELOCK_SQL_WORK = 4,  /* run the application's function, and reply with its `ending` */
    ONELOCK_SQL_PAUSE = 5, /* sleep for `pause_ms` */
    /* There is nothing to do, but the next onelock_sql_next blocks for a few requests to the store. An event
     * loop calls it on another thread. This happens at a handle's first calls, and after a failure. */
    ONELOCK_SQL_ASK_STORE = 6
} onelock_sql_action;

typedef enum onelock_sql_type {
    ONELOCK_SQL_NUMBER = 0,
    ONELOCK_SQL_BYTES = 1,
    ONELOCK_SQL_TEXT = 2 /* followed by a NUL that `size` does not count */
} onelock_sql_type;

typedef struct onelock_sql_value {
    onelock_sql_type type;
    int64_t number;
    const char *bytes;
    size_t size;
} onelock_sql_value;

/* Valid until the next use of its call. Later versions add members at the end. */
typedef struct onelock_sql_step {
    onelock_sql_action action;

    /* Each value has one placeholder, in order, and the text casts it to its type. With no values, the driver
     * must send the text unchanged. On MySQL there are never values, and the text is one statement, which
     * on MariaDB may be a compound statement with semicolons in it. */
    const char *text;
    const onelock_sql_value *values;
    size_t value_count;
    bool wants_insert_id;

    int64_t pause_ms;

    /* If it is positive, close the connection when that time has passed, also while a statement or the
     * function runs. This replaces the earlier limit. ONELOCK_FOREVER removes the limit, and 0 keeps it. */
    int64_t limit_ms;

    unsigned state; /* for WORK and DONE: ONELOCK_GOT_KEYS, ONELOCK_GOT_ROW and ONELOCK_DISCARD */
    /* For DONE, and only with ONELOCK_DISCARD: close the connection at once, because it may hold locks. */
    bool may_hold_locks;
    onelock_error result; /* for DONE: as the call on a PGconn or MYSQL gives it */

    /* NULL unless you gave `connection_id`. You may send it before you read the reply to `text`. If `text`
     * succeeds, the reply to `next_text` is the reply to the next step. If `text` fails, `next_text` has no
     * effect: read its reply and discard it. */
    const char *next_text;
} onelock_sql_step;

/* Make one with ONELOCK_SQL_REPLY. The library does not keep its pointers. */
typedef struct onelock_sql_reply {
    size_t size ONELOCK_ZERO_; /* sizeof(onelock_sql_reply) */

    /* The last statement's result, row by row. Each cell ends with a NUL, and SQL's NULL is NULL. Numbers are
     * in decimal, binary strings are their own bytes, and true is "t", "true", "True" or "1". */
    const char *const *cells ONELOCK_ZERO_;
    size_t row_count ONELOCK_ZERO_;
    size_t column_count ONELOCK_ZERO_;
    int64_t insert_id ONELOCK_ZERO_; /* MySQL's; 0 if no row was inserted */

    /* A statement has failed if `message` is not NULL. After WORK, these are the function's last SQL error.
     */
    const char *message ONELOCK_ZERO_;
    const char *sqlstate ONELOCK_ZERO_; /* or NULL */
    int code ONELOCK_ZERO_;             /* MySQL's error number; 0 if there is none */
    bool connection_lost ONELOCK_ZERO_;

    onelock_sql_state state ONELOCK_ZERO_; /* after the step */
    bool timed_out ONELOCK_ZERO_;          /* you have closed the connection, because of `limit_ms` */
    onelock_ending ending ONELOCK_ZERO_;   /* after WORK */
} onelock_sql_reply;

#define ONELOCK_SQL_REPLY(...) ONELOCK_SIZED_(onelock_sql_reply, __VA_ARGS__)

/* ---- Calls ---- */

typedef struct onelock_sql_call onelock_sql_call;

/* The steps of a locked transaction: see <onelock/transaction.h>. The wait starts now. The driver must not
 * reconnect by itself during the call. */
onelock_status onelock_sql_transaction(const onelock_sql_connection *connection,
                                       const onelock_transaction_options *options, onelock_sql_call **call,
                                       onelock_error *error);

/* The steps of adding jobs in the connection's transaction, as onelock_jobs_add_postgres does. `jobs` and
 * `receipts` must last until the call is freed. `receipts` may be NULL. */
onelock_status onelock_sql_add_jobs(const onelock_sql_connection *connection, onelock_store *store,
                                    const onelock_new_job *jobs, size_t count, onelock_receipt *receipts,
                                    onelock_sql_call **call, onelock_error *error);

/* Takes the reply to the current step, and gives the next step. A NULL reply is an empty one. A reply that is
 * not valid ends the call. After ONELOCK_SQL_DONE it gives that step again. It never returns NULL. */
const onelock_sql_step *onelock_sql_next(onelock_sql_call *call, const onelock_sql_reply *reply);

/* Call it instead of doing the current step, and go on with the step that it gives. The remaining steps roll
 * back, release the locks and restore the connection's settings, and the result is ONELOCK_CANCELLED. If the
 * result is already decided, it gives the current step again. */
const onelock_sql_step *onelock_sql_cancel(onelock_sql_call *call);

/* You may call it at any step, and also after the store was closed. Before ONELOCK_SQL_DONE, also close the
 * connection, because it may hold locks. NULL is ignored. */
void onelock_sql_free(onelock_sql_call *call);

#ifdef __cplusplus
}
#endif

#endif
