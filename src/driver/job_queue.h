/* What a database implements for jobs, besides the statements in its jobs.sql. */
#ifndef ONELOCK_DRIVER_JOB_QUEUE_H
#define ONELOCK_DRIVER_JOB_QUEUE_H

#include "driver/driver.h"
#include "driver/sql_query.h"
#include "driver/sql_step.h"

typedef enum database_kind {
    DATABASE_SQLITE,
    DATABASE_MYSQL,
    DATABASE_POSTGRES
} database_kind;

/* The error message for a server that is not the primary. */
#define READ_ONLY_CAUSE "the server is read-only, as a replica is: connect to the primary"

enum {
    SCHEMA_NAME_SIZE = 132 /* 63 bytes, quoted */
};

/* Which database a connection has reached. */
typedef struct database_identity {
    bool is_primary;
    char server[80]; /* differs between any two servers */
    char name[260];
    char job_schema[SCHEMA_NAME_SIZE]; /* quoted; "" except on PostgreSQL */
    char job_key_schema[SCHEMA_NAME_SIZE];
    char row_schema[SCHEMA_NAME_SIZE];
    size_t packet_limit; /* MySQL's max_allowed_packet; 0 if there is none, or it is not known */
} database_identity;

struct job_queue_driver {
    int abi;
    database_kind (*kind)(void);
    /* Runs the script. Creates missing tables, and repeats the script after a conflict. *maybe_applied is set
     * if the script failed but may have taken effect. */
    onelock_status (*run_script)(void *queue, sql_query *script, nanos deadline, bool *maybe_applied,
                                 onelock_error *error);
    /* SQLite's: runs the script once, on the application's connection. */
    onelock_status (*run_on_connection)(void *connection, sql_query *script, onelock_error *error);
    /* Optional: has callbacks->wake called with the type of each job that is added. NULL if it cannot. */
    void *(*listen)(void *queue, driver_callbacks *callbacks);
    void (*stop_listening)(void *listener);

    /* For a database that is a file, which must exist by the first request. NULL when out of memory. */
    void *(*open)(const char *path);
    void (*close)(void *queue);
    /* Moves the jobs of another such file into this one, unless that file is in use. */
    void (*merge)(void *queue, const char *source);
    int (*version)(void); /* of the library: 3040001 is 3.40.1 */

    /* For the application's connection to a server. write_script appends the statements, for that schema and
     * packet limit. A NUL ends each statement, and another NUL ends each query. */
    onelock_status (*write_script)(buffer *out, const sql_query *script, const database_identity *database,
                                   onelock_error *error);
    onelock_status (*describe_reply)(const onelock_sql_reply *failure, onelock_error *error);
    run_step_fn *run_step;
};

/* The SQLite module exports its job_queue_driver under this name. */
#define JOB_QUEUE_SYMBOL "onelock_queue"

#endif
