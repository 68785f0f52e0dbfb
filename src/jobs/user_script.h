/* Runs a script of the store's own statements on the application's connection, as steps. */
#ifndef ONELOCK_JOBS_USER_SCRIPT_H
#define ONELOCK_JOBS_USER_SCRIPT_H

#include "core/sql_call.h"

/* With a failure, the script's `error` has the cause. */
typedef void script_done_fn(void *data, onelock_status status);

typedef struct user_script {
    /* The owner sets these three once. */
    onelock_sql_call *call;
    const job_queue_driver *driver;
    onelock_error *error;

    buffer text;            /* as the driver's write_script gives it */
    const char *statement;  /* in the text */
    sql_query *reader;      /* the script's first query, which gets all of the rows */
    const sql_query *query; /* of that statement */
    script_done_fn *done;
    void *data;
} user_script;

/* The queries must last until `done` is called. */
void user_script_run(user_script *script, sql_query *queries, const database_identity *database,
                     script_done_fn *done, void *data);

void user_script_free(user_script *script);

#endif
