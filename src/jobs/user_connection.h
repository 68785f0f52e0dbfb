/* Checks that an application's own connection reaches the same database as the store, on the primary. */
#ifndef ONELOCK_JOBS_USER_CONNECTION_H
#define ONELOCK_JOBS_USER_CONNECTION_H

#include "jobs/queue.h"
#include "jobs/user_script.h"

/* What the connection is going to be used for. */
enum {
    USES_JOBS = 1,
    USES_JOB_KEYS = 2,
    USES_NAMED_LOCKS = 4,
    USES_LOCK_ROW = 8
};

/* It starts as zeros. */
typedef struct connection_check {
    /* After a success, the owner may use these three. */
    queue queue; /* not entered; its pointers last as long as the call */
    user_script script;
    database_identity ours; /* with the schemas that the uses need, and the connection's packet limit */

    bool is_read_only; /* the check failed because the connection's server is not the primary */

    unsigned uses;
    database_identity theirs;
    sql_query query;
    script_done_fn *done;
    void *data;
} connection_check;

/* Sets the call's next steps, and then calls `done`. It also creates the job tables that `uses` needs. */
void connection_check_run(connection_check *check, onelock_sql_call *call, unsigned uses,
                          onelock_error *error, script_done_fn *done, void *data);
void connection_check_free(connection_check *check);

onelock_status queue_check_kind(const queue *queue, database_kind kind, const void *connection,
                                onelock_error *error);

/* The same check for an SQLite connection, which has no steps. */
onelock_status queue_check_file(queue *queue, void *connection, onelock_error *error);

/* Creates the table of job keys, if it is missing. */
onelock_status queue_prepare_keys(queue *queue, onelock_error *error);

/* Makes the next check identify the store's database again, and create its table if that is missing. */
void queue_clear_cache(queue *queue);

#endif
