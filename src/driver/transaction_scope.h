/* Checking that the application's own connection reaches the store's database, on the primary. */
#ifndef ONELOCK_DRIVER_TRANSACTION_SCOPE_H
#define ONELOCK_DRIVER_TRANSACTION_SCOPE_H

#include "driver/job_queue.h"

/* What a locked transaction needs to know about its store. */
typedef struct transaction_scope {
    bool has_keys; /* the caller sets these two */
    bool has_row;
    bool is_read_only; /* the connection's server is not the primary */
    char prefix[ONELOCK_PREFIX_MAX + 1];
    char row_schema[SCHEMA_NAME_SIZE]; /* quoted; only PostgreSQL has one */
} transaction_scope;

/* Refuses a store whose locks a transaction on that connection would not exclude. It is exported for
 * libonelock-mysql and libonelock-postgres only. */
onelock_status onelock_transaction_scope_(onelock_store *store, database_kind kind, void *connection,
                                          transaction_scope *scope, onelock_error *error);

#endif
