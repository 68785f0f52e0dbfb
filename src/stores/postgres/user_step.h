/* What user_step.c has besides run_user_step. */
#ifndef ONELOCK_STORES_POSTGRES_USER_STEP_H
#define ONELOCK_STORES_POSTGRES_USER_STEP_H

#include <libpq-fe.h>
#include <onelock/statements.h>

onelock_sql_state transaction_state_of(const PGconn *pg);

/* As a string, for the caller to free. NULL when out of memory. */
char *decode_bytea(const char *text, size_t *length);

#endif
