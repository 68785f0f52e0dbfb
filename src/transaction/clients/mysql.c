/* A locked transaction on the application's MYSQL. */
#include "stores/mysql/user_step.h"
#include "transaction/clients/client.h"

#include <onelock/mysql.h>

typedef struct mysql_client {
    client base;
    onelock_mysql_fn function;
    void *data;
} mysql_client;

static void work(client *client, unsigned state, onelock_sql_reply *reply)
{
    const mysql_client *own = (mysql_client *)client;
    reply->ending = own->function(client->connection, state, own->data);
    reply->code = (int)mysql_errno(client->connection);
}

onelock_status onelock_mysql_transaction(MYSQL *connection, const onelock_transaction_options *options,
                                         onelock_mysql_fn function, void *data, unsigned *state,
                                         onelock_error *error)
{
    mysql_client own = {{connection, function != NULL, -1, .work = work}, function, data};
    if (!connection) {
        return client_run(&own.base, options, state, error);
    }
    own.base.socket = mysql_get_socket(connection);
    own.base.description = *ONELOCK_SQL_CONNECTION(.database = ONELOCK_SQL_MYSQL,
                                                   .server_version = mysql_get_server_info(connection),
                                                   .state = transaction_state_of(connection),
                                                   .driver_begins = !has_autocommit(connection));
    /* With compression, Connector/C cannot have two statements under way. */
    own.base.description.connection_id = connection->net.compress ? 0 : mysql_thread_id(connection);
    /* On a new connection the function would go on writing, with no lock and no transaction. */
    my_bool reconnects = 0;
    mysql_get_option(connection, MYSQL_OPT_RECONNECT, &reconnects);
    mysql_options(connection, MYSQL_OPT_RECONNECT, &(my_bool){0});
    onelock_status status = client_run(&own.base, options, state, error);
    mysql_options(connection, MYSQL_OPT_RECONNECT, &reconnects);
    return status;
}
