/* What the example needs from either database. Each function exits at an error. */
#ifndef ONELOCK_EXAMPLES_LOAN_APPLICATION_DATABASE_H
#define ONELOCK_EXAMPLES_LOAN_APPLICATION_DATABASE_H

#include <onelock/transaction.h>

/* One connection for the process. */
void database_connect(char **arguments, int count);
void database_close(void);

/* A store on the same database. */
onelock_status database_open_store(char **arguments, onelock_store **store, onelock_error *error);

/* The first column of the first row, or 0. */
long database_query(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The server's own named locks, as a hand-written recipe uses them. */
void database_lock(int member);
void database_unlock(int member);

onelock_status database_transaction(const onelock_transaction_options *options,
                                    onelock_ending (*work)(int member), int member, onelock_error *error);

#endif
