/* The course of a transaction under locks, over the steps that each database takes in its own way. */
#ifndef ONELOCK_TRANSACTION_TRANSACTION_H
#define ONELOCK_TRANSACTION_TRANSACTION_H

#include "driver/transaction_scope.h"

#include <onelock/transaction.h>

/* The options, checked and made ready. */
typedef struct plan {
    char (*names)[NAME_LENGTH_MAX + 1]; /* with the prefix, in the order that every caller takes them in */
    size_t name_count;
    char row[ONELOCK_KEY_MAX + 1]; /* "" for none */
    bool needs_row;
    onelock_store *store;              /* or NULL */
    const char *prefix;                /* as the options give it; or NULL */
    char row_schema[SCHEMA_NAME_SIZE]; /* quoted; "" leaves it to the connection */
    nanos wait_ends;
    nanos max_hold; /* 0 for none */
    nanos timeout;
} plan;

/* Call plan_free afterwards, whatever it returns. */
onelock_status plan_make(plan *plan, const onelock_transaction_options *options, onelock_error *error);
void plan_free(plan *plan);

/* Takes the prefix and the schema of the plan's store. */
onelock_status plan_adopt_scope(plan *plan, const transaction_scope *scope, onelock_error *error);

size_t stripe_of(const char *key, size_t stripes);

/* The start of each database's own struct. */
typedef struct transaction {
    const struct transaction_steps *steps;
    database_kind kind;
    void *connection;
    plan plan;
    onelock_error error; /* set by a step that fails */
    bool broken;         /* set by a step: the connection is of no more use */
    bool not_primary;    /* set by transaction_not_primary */
} transaction;

typedef onelock_status transaction_step(transaction *transaction);

typedef struct transaction_steps {
    /* Checks that the connection is idle, and notes its settings. After a failure nothing has been changed.
     */
    transaction_step *prepare;
    /* Takes the named locks, and then begins a transaction that sees all that their last holder wrote. The
     * server's idle limit is lowered to max_hold first, since a waiter that has frozen is granted all the
     * same. This step, start_work, and check or commit each refuse a server that is not the primary. */
    transaction_step *lock_and_begin;
    /* After NO_ROW or ROW_DISABLED, the transaction goes on without it. DEADLOCK asks for a fresh start. */
    transaction_step *lock_row;
    /* Puts back the settings of the wait, and lowers the server's limit on a statement to max_hold. */
    transaction_step *start_work;
    onelock_ending (*work)(transaction *transaction, unsigned state);
    /* Finds out what became of the transaction under the function: OK if it is still there to be committed.
     */
    onelock_status (*check)(transaction *transaction, bool to_commit);
    transaction_step *commit;
    /* Rolls back what is open, frees the locks and puts back the settings. */
    transaction_step *clean_up;
} transaction_steps;

/* `socket` is the connection's. */
onelock_status transaction_run(transaction *transaction, int socket,
                               const onelock_transaction_options *options, unsigned *state,
                               onelock_error *error);

/* What is left of the wait, in whole milliseconds: 0 means a last try. At most a day. */
int64_t transaction_wait_ms(const transaction *transaction);

/* For a step that found the server read-only. Nothing has been committed. */
onelock_status transaction_not_primary(transaction *transaction);

onelock_status transaction_busy(transaction *transaction, const char *what, const char *name);

#endif
