/* One statement, its values, and what came back. */
#ifndef ONELOCK_DRIVER_SQL_QUERY_H
#define ONELOCK_DRIVER_SQL_QUERY_H

#include "base/number.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Each is the section of that name in a dialect's .sql files. Here: its values, and after the arrow its
 * columns. A table's statements follow the one that creates it. Times of jobs are in ms. */
typedef enum sql_statement {
    SQL_CHECK_PRIMARY,     /* fails on any other server */
    SQL_IDENTIFY_DATABASE, /* -> is the primary, server, database, packet limit */
    SQL_IDENTIFY_STORE,    /* the same, after SQL_CHECK_PRIMARY */
    SQL_FIND_CLUSTER,      /* MySQL's -> a row if several servers take writes */

    /* Timeout in ms, the connection id that the handshake gave, lease in ms -> connection id, is read-only,
     * an idle timeout that it has left as it was. */
    SQL_SET_UP_SESSION,
    SQL_ADJUST_SESSION, /* optional, for either of those; the same values -> the server is read-only */
    SQL_ROLLBACK,
    SQL_FIRST_ROLE_DATABASE, /* optional -> this database, the oldest that is named after a role; or no row */
    SQL_COUNT_CONNECTIONS,   /* -> name, value, for budget.c */
    SQL_PROBE_ID,            /* optional, with the next three -> connection id */
    SQL_PROBE_LISTEN,
    SQL_PROBE_NOTIFY,
    SQL_PROBE_UNLISTEN,

    SQL_LIST_TABLES, /* optional, with the next, which is slower -> table, is in the search_path */
    /* Whether the search_path is the environment's -> table, schema, is the one that our statements use, is
     * shared by default; the oldest first. */
    SQL_FIND_TABLES,
    SQL_BEGIN_CREATION, /* lease in ms */
    SQL_CREATE_SCHEMA,  /* optional; schema.c writes it */
    SQL_MARK_TABLES,    /* optional: has those that were just created count as shared by default */
    SQL_END_CREATION,   /* optional */

    SQL_READ_FACTS,         /* -> name, value, for examine.c */
    SQL_FIND_REPLICAS, /* likewise; optional, and it needs rights */
    SQL_FIND_SOURCE,   /* likewise */
    SQL_CHECK_RECORD_RIGHTS,   /* needs every right that run-once does, and changes nothing */
    SQL_CHECK_CREATE_RIGHT,    /* needs the right to create a table, and is rolled back */

    SQL_SET_UP_NATIVE, /* lease in ms, handle, timeout in ms -> 1, or 0 if the server cannot serve; how many
                           locks a connection may hold without SQL_COUNT_LOCKS */
    SQL_PREPARE_NATIVE, /* optional */
    SQL_PREPARE_BEHIND_POOLER, /* optional, in its place */
    SQL_PREPARE_WAITS,         /* optional */
    /* The next five give the server's read-only setting as their second column, unless the link reports it.
     * One that is given a connection id gives no row on another connection. */
    SQL_TRY_LOCK,  /* lock, behind a pooler the connection id -> token or 0; or 1 or 0, and third the time in
                      UTC */
    SQL_UNLOCK,    /* likewise -> 1 if it was held */
    SQL_WAIT_LOCK, /* lock, connection id, the carrier's id, handle, ms to confirm in, lease in ms -> token or
                      0, and third whether it must be confirmed */
    SQL_CONFIRM_GRANT, /* lock, connection id, lease in ms */
    SQL_PING,          /* -> connection id */
    SQL_COUNT_NATIVE_WAITERS,  /* -> how many connections wait for a lock */
    SQL_COUNT_LOCKS,   /* optional -> advisory locks, all locks, size of the server's lock table */
    SQL_FIND_HOLDER,        /* lock -> is held, connection id, is onelock's, waiters */
    SQL_TERMINATE_HOLDER,    /* lock, connection id */
    SQL_IS_OURS,       /* connection id, handle -> 1 or 0 */
    SQL_IS_CONNECTED,  /* connection id -> 1 or 0 */
    SQL_CANCEL,     /* connection id */
    SQL_TERMINATE,     /* connection id */

    SQL_CREATE_LEASES,
    SQL_TAKE,    /* name, owner, room, slot, mode, lease in us, host, pid, label -> token, or no row */
    SQL_FIND_BLOCKER,    /* name, owner, room -> us left of what is in the way, us left of the owner's place, holders'
                    room */
    SQL_ADD_WAITER,    /* name, owner, room, lease in us -> us left of an exclusive hold, or no row */
    SQL_RENEW,   /* names, owners, lease in us -> owner, token, of each hold */
    SQL_RELEASE, /* names, owners -> owner, token, of each hold */
    SQL_REJECT_LATE_TAKES,     /* name, owner, for how many us its takes are to fail */
    SQL_LIST_HOLDS,      /* first name, last, limit -> name, host, pid, label, since, token, us left, waiters,
                          holders, room */
    SQL_BREAK,         /* name -> token, or no row */
    SQL_COUNT_TABLE_WAITERS, /* -> how many handles wait */
    SQL_FIND_EXPIRED,  /* limit -> name */
    SQL_DELETE_EXPIRED,         /* names */
    SQL_LISTEN_FOR_RELEASES,        /* optional */

    SQL_CREATE_RESULTS,
    SQL_GET_RECORD,         /* name -> us left, which may be none, content; or no row */
    SQL_PUT_RECORD,         /* name, content, keep in us */
    SQL_PUT_RECORD_IF_HELD, /* name, content, keep in us or 0 to remove it, owner, token -> 1 if it was held
                             */
    SQL_FORGET_RECORD,      /* name -> 1 if there was one */
    SQL_DELETE_EXPIRED_RECORDS,      /* limit -> how many went */

    SQL_CREATE_ROWS,
    SQL_FIND_ROW_SCHEMA, /* PostgreSQL's -> its quoted name, also if the table is not there yet */

    SQL_ADD_ROW,     /* name, remark, whether that replaces an earlier one */
    SQL_FIND_ROWS,   /* names -> how many exist */
    SQL_SWITCH_ROWS, /* names, enabled */
    SQL_LIST_ROWS,   /* first name, last, limit -> name, remark, enabled */

    SQL_CREATE_JOBS,
    SQL_BEGIN_JOBS,
    SQL_BEGIN_ROUND, /* of a dispatcher */
    SQL_COMMIT_JOBS,
    SQL_TOUCH_JOBS,
    SQL_FIND_JOB_SCHEMA, /* PostgreSQL's -> its quoted name */
    SQL_LIST_FILES,      /* SQLite's -> number, name and file of each database, from the main one */
    SQL_LIST_JOB_FILES,  /* the same for those with a job table, in the order of their precedence */
    SQL_ADVANCE_IDS,     /* optional: so that new ids are above those in the table */
    /* Index, type, unique key or "", payload, delay, priority, attempts, time limit, payload's size -> index,
     * id, whether it was added; or no id, if it was not stored and no job has its key. The first takes no
     * key. */
    SQL_ADD_JOB,
    SQL_ADD_UNIQUE_JOB,
    SQL_ANNOUNCE_JOBS,   /* type; optional */
    SQL_LISTEN_FOR_JOBS, /* optional */
    SQL_FINISH_JOBS,     /* ids, claims, a count -> 'a' if that many were running, or as SQL_CONFIRM_JOBS */
    SQL_END_JOB, /* id, claim, new claim, state, delay or -1 to keep its place, attempts, progress, error */
    SQL_START_JOBS,   /* ids, claims, lease */
    SQL_RENEW_JOBS,   /* ids, claims, lease */
    SQL_CONFIRM_JOBS, /* ids, claims -> 'k', id, claim, progress */
    SQL_CLAIM_JOBS,   /* type, limit, claim, lease, worker, whether it is a start, how many to ready */
    SQL_FETCH_JOBS,   /* claim, types -> the columns of jobs/queue.h, tagged 'c', up to the payload */
    SQL_FIND_CLAIMED, /* claim, types -> all of them, tagged 'j', with an empty payload */
    SQL_FIND_LAPSED,  /* type, within how long, limit -> the same */
    SQL_FIND_PENDING, /* type -> 'p', or no row */
    SQL_PRUNE_JOBS,   /* type, state, age, limit */
    SQL_COUNT_JOBS,   /* first type, last -> the members of onelock_job_counts */
    SQL_LIST_JOBS,    /* first type, last, after id, state or 0, limit -> a job, with its payload's size */
    SQL_SHOW_JOB,     /* first type, last, id -> a job */
    SQL_LOCK_JOB,     /* likewise -> state */
    SQL_RETRY_JOB,    /* likewise */
    SQL_CANCEL_JOB,   /* likewise */
    SQL_PAUSE_TYPE,   /* type */
    SQL_RESUME_TYPE,  /* type */

    SQL_STATEMENT_COUNT
} sql_statement;

enum {
    VALUES_MAX = 9,
    COLUMNS_MAX = 16
};

typedef struct sql_value {
    enum {
        VALUE_NONE,
        VALUE_NUMBER,
        VALUE_BYTES,  /* `number` of them */
        VALUE_LOCK,   /* a lock's name, for the dialect to turn into what its lock functions take */
        VALUE_LIST,   /* of `number` strings, at least one */
        VALUE_NUMBERS /* likewise */
    } kind;
    int64_t number;
    const char *bytes;
    const char *const *list;
    const int64_t *numbers;
} sql_value;

/* clang-format off */
#define NUMBER(value) {.kind = VALUE_NUMBER, .number = (int64_t)(value)}
#define BLOB(start, size) {.kind = VALUE_BYTES, .number = (int64_t)(size), .bytes = (start)}
#define BYTES(text) BLOB(text, strlen(text))
#define LOCK(name) {.kind = VALUE_LOCK, .bytes = (name)}
#define LIST(items, count) {.kind = VALUE_LIST, .number = (int64_t)(count), .list = (items)}
#define NUMBERS(items, count) {.kind = VALUE_NUMBERS, .number = (int64_t)(count), .numbers = (items)}
/* clang-format on */

typedef struct sql_query {
    sql_statement statement;
    sql_value values[VALUES_MAX];
    /* Optional. It gets COLUMNS_MAX cells, with "" for NULL; and again if the statement is repeated. */
    void (*read_row)(const char *const *cells, void *data);
    void *data;
    void (*forget_rows)(void *data); /* optional: before each try */
    /* Optional: the rest of a script, which is sent in one piece. The first query gets all of the rows. */
    struct sql_query *then;

    size_t sizes[COLUMNS_MAX]; /* of the cells that read_row is given, which may have NULs in them */
    size_t rows;
    bool not_primary;             /* set with a failure: a server that was reached is not the primary */
    bool unsent;                  /* set with a failure: there was no connection to send it on */
    int64_t numbers[COLUMNS_MAX]; /* the first row's cells; -1 for NULL, and when there is no row */
} sql_query;

typedef enum sql_outcome {
    SQL_DONE,
    SQL_LATE,     /* the deadline came first, and the reply is still owed */
    SQL_BROKEN,   /* the connection is of no more use */
    SQL_REFUSED,  /* the server answered with an error; so are the next two */
    SQL_CONFLICT, /* with another transaction: worth repeating */
    SQL_NO_TABLE,
    SQL_NOT_PRIMARY /* the server is read-only; its successor may be at the same address */
} sql_outcome;

/* The build makes these from the .sql files of each module. */
extern const char *const sql_statements[SQL_STATEMENT_COUNT];
extern const char sql_schema[];

void query_reset(sql_query *query);

/* For dialects. A NULL cell is SQL's NULL, and a NULL query discards the row. */
void query_add_row(sql_query *query, const char *const *cells, const size_t *sizes, size_t count);

/* With commas. It needs NUMBER_SIZE bytes for each, and returns the end as stpcpy does. */
char *write_numbers(char *out, const sql_value *value);

/* The same between brackets, for the caller to free. NULL when out of memory. */
char *numbers_between(char open, const sql_value *value, char close);

/* -1 for "". */
int64_t cell_number(const char *cell);

#endif
