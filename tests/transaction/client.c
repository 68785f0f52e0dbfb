#include "transaction/client.h"

#include "support/mysql_server.h"
#include "support/postgres_server.h"

bool on_postgres(void)
{
    return strcmp(the_sql_server.scheme, "postgres") == 0;
}

client client_connect(int port)
{
    return on_postgres() ? (client){.postgres = postgres_connect_user(port)}
                         : (client){.mysql = mysql_connect_user(port)};
}

void client_close(client *client)
{
    client->postgres ? PQfinish(client->postgres) : mysql_close(client->mysql);
}

text client_ask(client *client, const char *statement)
{
    text out = {"error"};
    if (client->postgres) {
        PGresult *result = PQexec(client->postgres, statement);
        if (PQresultStatus(result) == PGRES_COMMAND_OK || PQresultStatus(result) == PGRES_TUPLES_OK) {
            format_text(&out, "%s", PQntuples(result) ? PQgetvalue(result, 0, 0) : "");
        }
        PQclear(result);
    } else if (mysql_query(client->mysql, statement) == 0) {
        MYSQL_RES *result = mysql_store_result(client->mysql);
        MYSQL_ROW row = result ? mysql_fetch_row(result) : NULL;
        format_text(&out, "%s", row && row[0] ? row[0] : "");
        mysql_free_result(result);
    }
    return out;
}

static onelock_ending on_mysql_connection(MYSQL *connection, unsigned state, void *data)
{
    client *client = data;
    client->state = connection == client->mysql ? state : 0;
    return client->work(client, client->data);
}

static onelock_ending on_postgres_connection(PGconn *connection, unsigned state, void *data)
{
    client *client = data;
    client->state = connection == client->postgres ? state : 0;
    return client->work(client, client->data);
}

onelock_status client_transact(client *client, const onelock_transaction_options *options, client_fn *work,
                               void *data, onelock_error *error)
{
    client->work = work;
    client->data = data;
    return client->postgres ? onelock_postgres_transaction(client->postgres, options, on_postgres_connection,
                                                           client, &client->state, error)
                            : onelock_mysql_transaction(client->mysql, options, on_mysql_connection, client,
                                                        &client->state, error);
}
