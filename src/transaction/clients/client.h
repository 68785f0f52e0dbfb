/* Runs a locked transaction's steps on a MYSQL or a PGconn. */
#ifndef ONELOCK_TRANSACTION_CLIENTS_CLIENT_H
#define ONELOCK_TRANSACTION_CLIENTS_CLIENT_H

#include <onelock/statements.h>

/* The first member of each database's own struct. */
typedef struct client {
    void *connection; /* or NULL */
    bool has_function;
    int socket;         /* -1 if the connection is not open */
    const char *defect; /* why a connection that has a socket cannot be used; or NULL */
    onelock_sql_connection description;
    /* Runs the application's function, and fills in the reply to that step. */
    void (*work)(struct client *client, unsigned state, onelock_sql_reply *reply);
} client;

onelock_status client_run(client *client, const onelock_transaction_options *options, unsigned *state,
                          onelock_error *error);

#endif
