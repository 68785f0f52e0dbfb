/* The two statements that people write by hand: for a named lock, or for a row with an expiry. */
#include "client.h"

#include <mysql.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static MYSQL *connection;

/* Whether the statement, with the key between its two parts, gave 1 or changed a row. */
static bool succeeds(const char *before, const char *key, const char *after)
{
    char escaped[2 * 600 + 1];
    char statement[2048];
    mysql_real_escape_string(connection, escaped, key, strnlen(key, 600));
    snprintf(statement, sizeof statement, "%s'%s'%s", before, escaped, after);
    if (mysql_query(connection, statement) != 0) {
        errx(1, "%s", mysql_error(connection));
    }
    MYSQL_RES *result = mysql_store_result(connection);
    if (!result) {
        return mysql_affected_rows(connection) == 1;
    }
    const char *value = *mysql_fetch_row(result);
    bool one = value && *value == '1';
    mysql_free_result(result);
    return one;
}

static void open_mysql(const char *url)
{
    char user[64];
    char password[64];
    char host[256];
    char port[8];
    char database[64];
    if (sscanf(url, "mysql://%63[^:]:%63[^@]@%255[^:]:%7[^/]/%63[^?]", user, password, host, port,
               database) != 5) {
        errx(1, "the address must be mysql://USER:PASSWORD@HOST:PORT/DATABASE");
    }
    connection = mysql_init(NULL);
    if (!mysql_real_connect(connection, host, user, password, database, (unsigned)strtoul(port, NULL, 10),
                            NULL, 0)) {
        errx(1, "%s", mysql_error(connection));
    }
}

static void *get_lock(const char *key, bool wait)
{
    return succeeds("SELECT GET_LOCK(", key, wait ? ", 3600)" : ", 0)") ? connection : NULL;
}

static void release_lock(const char *key, void *hold)
{
    if (!hold || !succeeds("SELECT RELEASE_LOCK(", key, ")")) {
        errx(1, "%s was not held", key);
    }
}

static void open_table(const char *url)
{
    open_mysql(url);
    if (mysql_query(connection, "CREATE TABLE IF NOT EXISTS bare_locks "
                                "(name VARBINARY(512) PRIMARY KEY, owner BIGINT, expiry DATETIME)") != 0) {
        errx(1, "%s", mysql_error(connection));
    }
}

static void *insert_row(const char *key, bool wait)
{
    (void)wait;
    return succeeds("INSERT IGNORE INTO bare_locks VALUES (", key,
                    ", CONNECTION_ID(), NOW() + INTERVAL 30 SECOND)")
               ? connection
               : NULL;
}

static void delete_row(const char *key, void *hold)
{
    if (!hold || !succeeds("DELETE FROM bare_locks WHERE name = ", key, " AND owner = CONNECTION_ID()")) {
        errx(1, "%s was not held", key);
    }
}

const client bare_mysql = {"bare-mysql", open_mysql, .lock = get_lock, .unlock = release_lock};
const client bare_mysql_table = {"bare-mysql-table", open_table, .lock = insert_row, .unlock = delete_row};
