/* A transaction under locks. transaction.c has the order of the steps, and each database implements them. */
#ifndef ONELOCK_TRANSACTION_TRANSACTION_H
#define ONELOCK_TRANSACTION_TRANSACTION_H

#include "driver/transaction_scope.h"

#include <onelock/transaction.h>

/* The options, after they have been checked. */
typedef struct plan {
    char (*names)[NAME_LENGTH_MAX + 1]; /* with the prefix, in the order that every caller takes them in */
    size_t name_count;
    char row[ONELOCK_KEY_MAX + 1]; /* "" for none */
    bool needs_row;
    onelock_store *store;              /* or NULL */
    const char *prefix;                /* as the options give it; or NULL */
    char row_schema[SCHEMA_NAME_SIZE]; /* quoted; "" leaves it to the connection */
    nanos wait_deadline;
    nanos max_hold; /* 0 for none */
    nanos timeout;
} plan;

/* Call plan_free afterwards, whatever it returns. */
onelock_status plan_make(plan *plan, const onelock_transaction_options *options, onelock_error *error);
void plan_free(plan *plan);

/* Applies the prefix and the schema of the plan's store. */
onelock_status plan_apply_scope(plan *plan, const transaction_scope *scope, onelock_error *error);

/* The first member of each database's own struct. */
typedef struct transaction {
    const struct transaction_steps *steps;
    database_kind kind;
    void *connection;
    void *data; /* for the application's function */
    bool has_function;
    plan plan;
    onelock_error error; /* set by a step that fails */
    bool broken;         /* set by a step: the connection cannot be used any more */
    bool not_primary;    /* set by transaction_not_primary */
} transaction;

typedef onelock_status transaction_step(transaction *transaction);

typedef struct transaction_steps {
    /* Checks that the connection is idle, and saves its settings. A failure changes nothing. */
    transaction_step *prepare;
    /* Takes the named locks, and then begins a transaction that sees all that their last holder wrote. The
     * server's idle limit is lowered to max_hold first, because the server also grants a lock to a waiter
     * that is frozen. This step, start_work, and check or commit each refuse a server that is not the
     * primary. */
    transaction_step *lock_and_begin;
    /* After NO_ROW or ROW_DISABLED, the transaction goes on without it. After DEADLOCK, it starts again. */
    transaction_step *lock_row;
    /* Restores the settings that were changed for the wait, and lowers the server's limit on a statement to
     * max_hold. */
    transaction_step *start_work;
    onelock_ending (*work)(transaction *transaction, unsigned state);
    /* After the function has run: OK if the transaction is still open and can be committed. */
    onelock_status (*check)(transaction *transaction, bool to_commit);
    transaction_step *commit;
    /* Rolls back what is open, releases the locks and restores the settings. */
    transaction_step *clean_up;
} transaction_steps;

/* `socket` is the connection's, or -1. */
onelock_status transaction_run(transaction *transaction, int socket,
                               const onelock_transaction_options *options, unsigned *state,
                               onelock_error *error);

/* What is left of the wait, in whole milliseconds: 0 means a last try. At most a day. */
int64_t transaction_wait_ms(const transaction *transaction);

/* For a step that found the server read-only. Nothing has been committed. */
onelock_status transaction_not_primary(transaction *transaction);

onelock_status transaction_busy(transaction *transaction, const char *what, const char *name);

#endif
