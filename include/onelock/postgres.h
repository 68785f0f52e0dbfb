/* A transaction under locks, on your own PostgreSQL connection. Link with onelock-postgres. */
#ifndef ONELOCK_POSTGRES_H
#define ONELOCK_POSTGRES_H

#include <libpq-fe.h>
#include <onelock/transaction.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef onelock_ending (*onelock_postgres_fn)(PGconn *connection, unsigned state, void *data);

/* See <onelock/transaction.h>. A connection that is in a transaction is refused, as ONELOCK_INVALID. Its
 * settings are left as they were found. `state` and `error` may be NULL. */
onelock_status onelock_postgres_transaction(PGconn *connection, const onelock_transaction_options *options,
                                            onelock_postgres_fn work, void *data, unsigned *state,
                                            onelock_error *error);

#ifdef __cplusplus
}
#endif

#endif
