/* An application's connection to either database, so that one suite serves both. */
#ifndef ONELOCK_TESTS_TRANSACTION_CLIENT_H
#define ONELOCK_TESTS_TRANSACTION_CLIENT_H

#include "support/stage.h"

#include <onelock/mysql.h>
#include <onelock/postgres.h>

typedef struct client client;
typedef onelock_ending client_fn(client *client, void *data);

struct client {
    MYSQL *mysql;
    PGconn *postgres;
    unsigned state; /* the function's while it runs, and then the call's */
    client_fn *work;
    void *data;
};

bool on_postgres(void);

client client_connect(int port);
void client_close(client *client);

/* The first row's first column; "error" if the statement fails. From any thread. */
text client_ask(client *client, const char *statement);

onelock_status client_transact(client *client, const onelock_transaction_options *options, client_fn *work,
                               void *data, onelock_error *error);

#endif
