/* What people write by hand: for a named lock, for a row with an expiry, and for a queue. */
#include "client.h"

#include <inttypes.h>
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

static void run(const char *statement, column *rows)
{
    if (mysql_query(connection, statement) != 0) {
        errx(1, "%s", mysql_error(connection));
    }
    MYSQL_RES *result = mysql_store_result(connection);
    for (MYSQL_ROW row; result && (row = mysql_fetch_row(result));) {
        column_add(rows, row[0]);
    }
    mysql_free_result(result);
}

static void claim(int64_t batch, column *ids)
{
    static char statement[sizeof ids->text + 128];
    run("START TRANSACTION", ids);
    snprintf(statement, sizeof statement,
             "SELECT id, payload FROM bare_jobs FORCE INDEX (state) WHERE state = 1 "
             "ORDER BY id LIMIT %" PRId64 " FOR UPDATE SKIP LOCKED",
             batch);
    run(statement, ids);
    if (ids->count > 0) {
        snprintf(statement, sizeof statement, "UPDATE bare_jobs SET state = 2 WHERE id IN (%s)", ids->text);
        run(statement, ids);
    }
    run("COMMIT", ids);
}

static void open_queue(const char *url)
{
    static const database mysql = {
        run,
        {"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
         "CREATE TABLE IF NOT EXISTS bare_jobs "
         "(id BIGINT AUTO_INCREMENT PRIMARY KEY, state INT DEFAULT 1, payload BLOB, KEY (state))"},
        "ANALYZE TABLE bare_jobs",
        claim};
    open_mysql(url);
    bare_queue_open(&mysql);
}

const client bare_mysql_jobs = {"bare-mysql-jobs", open_queue, .queue = &bare_queue};
