/* The bare queue in a file, as durable as onelock's and with a log of the same size. */
#include "client.h"

#include <inttypes.h>
#include <sqlite3.h>
#include <stdio.h>

static sqlite3 *connection;

static int add_row(void *rows, int count, char **values, char **names)
{
    (void)count;
    (void)names;
    column_add(rows, values[0]);
    return 0;
}

static void run(const char *statement, column *rows)
{
    if (sqlite3_exec(connection, statement, add_row, rows, NULL) != SQLITE_OK) {
        errx(1, "%s", sqlite3_errmsg(connection));
    }
}

static void claim(int64_t batch, column *ids)
{
    char statement[256];
    snprintf(statement, sizeof statement,
             "UPDATE bare_jobs SET state = 2 WHERE id IN "
             "(SELECT id FROM bare_jobs WHERE state = 1 ORDER BY id LIMIT %" PRId64 ") RETURNING id, payload",
             batch);
    run(statement, ids);
}

static void open_queue(const char *path)
{
    static const database sqlite = {
        run,
        {"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 4000",
         "CREATE TABLE IF NOT EXISTS bare_jobs (id INTEGER PRIMARY KEY, state INT DEFAULT 1, payload BLOB);"
         "CREATE INDEX IF NOT EXISTS bare_waiting ON bare_jobs (id) WHERE state = 1"},
        "PRAGMA optimize",
        claim};
    if (sqlite3_open(path, &connection) != SQLITE_OK) {
        errx(1, "%s: %s", path, sqlite3_errmsg(connection));
    }
    bare_queue_open(&sqlite);
}

const client bare_sqlite_jobs = {"bare-sqlite-jobs", open_queue, .queue = &bare_queue};
