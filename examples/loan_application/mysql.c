#include "database.h"

#include <onelock/mysql.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static MYSQL *connection;

static void check(bool passed)
{
    if (!passed) {
        fprintf(stderr, "loan_application: %s\n", mysql_error(connection));
        exit(1);
    }
}

void database_connect(char **arguments, int count)
{
    if (count != 4) {
        fprintf(stderr, "Usage: [MYSQL_PWD=...] loan_application_mysql HOST PORT USER DATABASE\n");
        exit(64);
    }
    connection = mysql_init(NULL);
    check(mysql_real_connect(connection, arguments[0], arguments[2], getenv("MYSQL_PWD"), arguments[3],
                             (unsigned)strtoul(arguments[1], NULL, 10), NULL, 0));
}

void database_close(void)
{
    mysql_close(connection);
}

/* The client library takes the password from MYSQL_PWD. */
onelock_status database_open_store(char **arguments, onelock_store **store, onelock_error *error)
{
    char url[1024];
    snprintf(url, sizeof url, "mysql://%s@%s:%s/%s?timeout=10s", arguments[2], arguments[0], arguments[1],
             arguments[3]);
    return onelock_open(url, NULL, store, error);
}

long database_query(const char *format, ...)
{
    char sql[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sql, sizeof sql, format, arguments);
    va_end(arguments);
    check(mysql_query(connection, sql) == 0);
    MYSQL_RES *result = mysql_store_result(connection);
    MYSQL_ROW row = result ? mysql_fetch_row(result) : NULL;
    long value = row && row[0] ? strtol(row[0], NULL, 10) : 0;
    mysql_free_result(result);
    return value;
}

void database_lock(int member)
{
    check(database_query("SELECT GET_LOCK('demo:apply:%d', 60)", member) == 1);
}

void database_unlock(int member)
{
    database_query("SELECT RELEASE_LOCK('demo:apply:%d')", member);
}

typedef struct call {
    onelock_ending (*work)(int member);
    int member;
} call;

static onelock_ending run(MYSQL *same_connection, unsigned state, void *data)
{
    (void)same_connection;
    (void)state;
    const call *call = data;
    return call->work(call->member);
}

onelock_status database_transaction(const onelock_transaction_options *options,
                                    onelock_ending (*work)(int member), int member, onelock_error *error)
{
    return onelock_mysql_transaction(connection, options, run, &(call){work, member}, NULL, error);
}
