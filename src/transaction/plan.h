/* The options of a locked transaction, after they have been checked. */
#ifndef ONELOCK_TRANSACTION_PLAN_H
#define ONELOCK_TRANSACTION_PLAN_H

#include "driver/job_queue.h"

#include <onelock/transaction.h>

typedef struct plan {
    char (*names)[NAME_LENGTH_MAX + 1]; /* with the prefix, in the order that every caller takes them in */
    size_t name_count;
    char row[ONELOCK_KEY_MAX + 1]; /* "" for none */
    bool needs_row;
    onelock_store *store; /* or NULL */
    bool has_prefix;      /* the options give one */
    char prefix[ONELOCK_PREFIX_MAX + 1];
    char row_schema[SCHEMA_NAME_SIZE]; /* quoted; "" leaves it to the connection */
    nanos wait_deadline;
    nanos max_hold; /* 0 for none */
    nanos timeout;
} plan;

/* Call plan_free afterwards, whatever it returns. */
onelock_status plan_make(plan *plan, const onelock_transaction_options *options, onelock_error *error);
void plan_free(plan *plan);

/* Applies the prefix and the schema of the plan's store. */
onelock_status plan_apply_store(plan *plan, const database_identity *database, onelock_error *error);

#endif
