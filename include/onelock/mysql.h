/* A transaction under locks, on your own MySQL or MariaDB connection. Link with onelock-mysql. */
#ifndef ONELOCK_MYSQL_H
#define ONELOCK_MYSQL_H

#include <mysql.h>
#include <onelock/transaction.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef onelock_ending (*onelock_mysql_fn)(MYSQL *connection, unsigned state, void *data);

/* See <onelock/transaction.h>. A connection that is in a transaction is refused, as ONELOCK_INVALID. Its
 * settings are left as they were found. `state` and `error` may be NULL. */
onelock_status onelock_mysql_transaction(MYSQL *connection, const onelock_transaction_options *options,
                                         onelock_mysql_fn work, void *data, unsigned *state,
                                         onelock_error *error);

#ifdef __cplusplus
}
#endif

#endif
