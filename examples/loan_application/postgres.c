#include "database.h"

#include <onelock/postgres.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static PGconn *connection;

static void check(bool passed)
{
    if (!passed) {
        fprintf(stderr, "loan_application: %s", PQerrorMessage(connection));
        exit(1);
    }
}

void database_connect(char **arguments, int count)
{
    if (count != 1) {
        fprintf(stderr, "Usage: loan_application_postgres postgres://USER:PASSWORD@HOST:PORT/DATABASE\n");
        exit(64);
    }
    connection = PQconnectdb(arguments[0]);
    check(PQstatus(connection) == CONNECTION_OK);
    database_query("SET client_min_messages = warning");
}

void database_close(void)
{
    PQfinish(connection);
}

onelock_status database_open_store(char **arguments, onelock_store **store, onelock_error *error)
{
    return onelock_open(arguments[0], NULL, store, error);
}

long database_query(const char *format, ...)
{
    char sql[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sql, sizeof sql, format, arguments);
    va_end(arguments);
    PGresult *result = PQexec(connection, sql);
    check(PQresultStatus(result) == PGRES_COMMAND_OK || PQresultStatus(result) == PGRES_TUPLES_OK);
    long value = PQntuples(result) ? strtol(PQgetvalue(result, 0, 0), NULL, 10) : 0;
    PQclear(result);
    return value;
}

void database_lock(int member)
{
    database_query("SELECT pg_advisory_lock(hashtext('demo:apply'), %d)", member);
}

void database_unlock(int member)
{
    database_query("SELECT pg_advisory_unlock(hashtext('demo:apply'), %d)", member);
}

typedef struct call {
    onelock_ending (*work)(int member);
    int member;
} call;

static onelock_ending run(PGconn *same_connection, unsigned state, void *data)
{
    (void)same_connection;
    (void)state;
    const call *call = data;
    return call->work(call->member);
}

onelock_status database_transaction(const onelock_transaction_options *options,
                                    onelock_ending (*work)(int member), int member, onelock_error *error)
{
    return onelock_postgres_transaction(connection, options, run, &(call){work, member}, NULL, error);
}
