/* What people write by hand: for an advisory lock, for a row with an expiry, and for a queue. */
#include "client.h"

#include <inttypes.h>
#include <libpq-fe.h>
#include <stdio.h>

static PGconn *connection;

static bool gave_true(PGresult *result)
{
    if (PQresultStatus(result) == PGRES_FATAL_ERROR) {
        errx(1, "%s", PQerrorMessage(connection));
    }
    bool is_true = PQntuples(result) == 1 && *PQgetvalue(result, 0, 0) == 't';
    PQclear(result);
    return is_true;
}

/* `key` is the statement's parameter, unless it is NULL. */
static bool succeeds(const char *statement, const char *key)
{
    return gave_true(PQexecParams(connection, statement, key != NULL, NULL, &key, NULL, NULL, 0));
}

static void open_postgres(const char *url)
{
    connection = PQconnectdb(url);
    if (PQstatus(connection) != CONNECTION_OK) {
        errx(1, "%s", PQerrorMessage(connection));
    }
}

/* Prepared, as onelock's native statements are. */
static void open_advisory(const char *url)
{
    open_postgres(url);
    succeeds("PREPARE take (text) AS SELECT pg_try_advisory_lock(hashtext($1))", NULL);
    succeeds("PREPARE give (text) AS SELECT pg_advisory_unlock(hashtext($1))", NULL);
}

static void *try_advisory_lock(const char *key, bool wait)
{
    (void)wait;
    return gave_true(PQexecPrepared(connection, "take", 1, &key, NULL, NULL, 0)) ? connection : NULL;
}

static void advisory_unlock(const char *key, void *hold)
{
    if (!hold || !gave_true(PQexecPrepared(connection, "give", 1, &key, NULL, NULL, 0))) {
        errx(1, "%s was not held", key);
    }
}

static void open_table(const char *url)
{
    open_postgres(url);
    succeeds("CREATE TABLE IF NOT EXISTS bare_locks (name text PRIMARY KEY, owner int, expiry timestamptz)",
             NULL);
}

static void *insert_row(const char *key, bool wait)
{
    (void)wait;
    return succeeds("INSERT INTO bare_locks VALUES ($1, pg_backend_pid(), now() + interval '30 s') "
                    "ON CONFLICT DO NOTHING RETURNING true",
                    key)
               ? connection
               : NULL;
}

static void delete_row(const char *key, void *hold)
{
    if (!hold ||
        !succeeds("DELETE FROM bare_locks WHERE name = $1 AND owner = pg_backend_pid() RETURNING true",
                  key)) {
        errx(1, "%s was not held", key);
    }
}

const client bare_postgres = {"bare-postgres", open_advisory, .lock = try_advisory_lock,
                              .unlock = advisory_unlock};
const client bare_postgres_table = {"bare-postgres-table", open_table, .lock = insert_row,
                                    .unlock = delete_row};

static void run(const char *statement, column *rows)
{
    PGresult *result = PQexec(connection, statement);
    if (PQresultStatus(result) == PGRES_FATAL_ERROR) {
        errx(1, "%s", PQerrorMessage(connection));
    }
    for (int i = 0; i < PQntuples(result); i++) {
        column_add(rows, PQgetvalue(result, i, 0));
    }
    PQclear(result);
}

static void claim(int64_t batch, column *ids)
{
    char statement[256];
    snprintf(statement, sizeof statement,
             "UPDATE bare_jobs SET state = 2 WHERE id = ANY (ARRAY(SELECT id FROM bare_jobs WHERE state = 1 "
             "ORDER BY id LIMIT %" PRId64 " FOR UPDATE SKIP LOCKED)) RETURNING id, payload",
             batch);
    run(statement, ids);
}

static void open_queue(const char *url)
{
    /* A queue's statistics mislead the planner into reading the whole table. */
    static const database postgres = {
        run,
        {"SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off",
         "CREATE TABLE IF NOT EXISTS bare_jobs (id bigserial PRIMARY KEY, state int DEFAULT 1, payload "
         "bytea);"
         "CREATE INDEX IF NOT EXISTS bare_waiting ON bare_jobs (id) WHERE state = 1"},
        "ANALYZE bare_jobs",
        claim};
    open_postgres(url);
    bare_queue_open(&postgres);
}

const client bare_postgres_jobs = {"bare-postgres-jobs", open_queue, .queue = &bare_queue};
