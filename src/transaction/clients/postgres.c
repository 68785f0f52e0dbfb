/* A locked transaction on the application's PGconn. */
#include "base/number.h"
#include "stores/postgres/user_step.h"
#include "transaction/clients/client.h"

#include <onelock/postgres.h>

typedef struct postgres_client {
    client base;
    onelock_postgres_fn function;
    void *data;
} postgres_client;

static void work(client *client, unsigned state, onelock_sql_reply *reply)
{
    const postgres_client *own = (postgres_client *)client;
    PGconn *connection = client->connection;
    reply->ending = own->function(connection, state, own->data);
    /* Detect a connection that the server has ended now, and not as a commit of unknown outcome. The first
     * read gets the server's last message, and the second gets the end of the stream. */
    for (int i = 0; i < 2 && PQtransactionStatus(connection) == PQTRANS_INTRANS; i++) {
        PQconsumeInput(connection);
    }
    reply->message = PQerrorMessage(connection);
    reply->state = transaction_state_of(connection);
    reply->connection_lost = reply->state == ONELOCK_SQL_STATE_UNKNOWN;
}

onelock_status onelock_postgres_transaction(PGconn *connection, const onelock_transaction_options *options,
                                            onelock_postgres_fn function, void *data, unsigned *state,
                                            onelock_error *error)
{
    char version[NUMBER_SIZE];
    int major = PQserverVersion(connection) / 10000;
    write_number(version, major > 0 ? major : 1);
    postgres_client own = {
        {connection, function != NULL, PQsocket(connection), .work = work}, function, data};
    own.base.description =
        *ONELOCK_SQL_CONNECTION(.database = ONELOCK_SQL_POSTGRES, .server_version = version,
                                .state = transaction_state_of(connection));
    if (own.base.description.state == ONELOCK_SQL_STATE_UNKNOWN) {
        own.base.defect = "the connection is broken";
    }
    return client_run(&own.base, options, state, error);
}
