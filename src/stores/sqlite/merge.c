/* A transaction on two databases in WAL mode is not atomic. So the jobs are first copied, together with a
 * marker of the last job, and then deleted. After a crash in between, the marker says which jobs not to copy
 * again. */
#include "stores/sqlite/store.h"

#include <unistd.h>

#define COLUMNS                                                                                              \
    "state, progress, postponed, priority, attempts, max_attempts, limit_ms, added_ms, due_ms, claim, "      \
    "expires_ms, type, worker, error, payload"

enum {
    BUSY_TIMEOUT_MS = 1000
};

/* These fail at once if another connection is open, and otherwise keep all others out until the close. */
static const char *const locking[] = {
    "PRAGMA main.locking_mode = EXCLUSIVE",
    "SELECT 1 FROM main.onelock_jobs_v1 LIMIT 1",
    "BEGIN EXCLUSIVE",
    "COMMIT",
    NULL,
};

/* :source is the source's file name, and :target the target's path. */
static const char *const moving[] = {
    "ATTACH :target AS target",
    "PRAGMA target.synchronous = FULL",
    "BEGIN IMMEDIATE",
    ("CREATE TABLE IF NOT EXISTS target.onelock_job_merges_v1"
     " (source TEXT PRIMARY KEY, id BIGINT, added_ms BIGINT)"),
    /* Both jobs with one unique key were accepted, so both run, and the second loses its key. */
    ("INSERT INTO target.onelock_jobs_v1 (" COLUMNS ", unique_key)"
     " SELECT " COLUMNS ","
     "        CASE WHEN NOT EXISTS (SELECT 1 FROM target.onelock_jobs_v1 AS other"
     "                               WHERE other.type = job.type AND other.unique_key = job.unique_key)"
     "             THEN unique_key END"
     "   FROM main.onelock_jobs_v1 AS job"
     "  WHERE id > coalesce((SELECT id FROM target.onelock_job_merges_v1"
     "                         JOIN main.onelock_jobs_v1 USING (id, added_ms) WHERE source = :source), 0)"
     "  ORDER BY id"),
    ("REPLACE INTO target.onelock_job_merges_v1"
     " SELECT :source, id, added_ms FROM main.onelock_jobs_v1 ORDER BY id DESC LIMIT 1"),
    "INSERT OR IGNORE INTO target.onelock_job_types_v1 SELECT * FROM main.onelock_job_types_v1",
    "COMMIT",
    "PRAGMA main.synchronous = FULL",
    "DELETE FROM main.onelock_job_types_v1",
    "DELETE FROM main.onelock_jobs_v1",
    "DELETE FROM target.onelock_job_merges_v1 WHERE source = :source",
    NULL,
};

static bool run_all(sqlite3 *connection, const char *const *statements, const char *source,
                    const char *target)
{
    int code = SQLITE_DONE;
    for (; *statements && code == SQLITE_DONE; statements++) {
        sqlite3_stmt *statement;
        code = sqlite3_prepare_v2(connection, *statements, -1, &statement, NULL);
        if (code == SQLITE_OK && sqlite3_bind_parameter_count(statement) > 0) {
            const char *value = strstr(*statements, ":target") ? target : strrchr(source, '/') + 1;
            code = sqlite3_bind_text(statement, 1, value, -1, SQLITE_STATIC);
        }
        while (code == SQLITE_OK || code == SQLITE_ROW) {
            code = sqlite3_step(statement);
        }
        sqlite3_finalize(statement);
    }
    return code == SQLITE_DONE;
}

static int stop_at_row(void *data, int count, char **cells, char **names)
{
    (void)data, (void)count, (void)cells, (void)names;
    return 1;
}

static bool has_only_job_tables(sqlite3 *connection)
{
    return sqlite3_exec(connection,
                        "SELECT 1 FROM main.sqlite_master"
                        " WHERE tbl_name NOT GLOB 'onelock_job*_v1' AND tbl_name NOT GLOB 'sqlite_*'",
                        stop_at_row, NULL, NULL) == SQLITE_OK;
}

void merge_database(const char *source, const char *target)
{
    sqlite3 *connection;
    bool moved = sqlite3_open_v2(source, &connection, SQLITE_OPEN_READWRITE, NULL) == SQLITE_OK &&
                 run_all(connection, locking, source, target) &&
                 sqlite3_busy_timeout(connection, BUSY_TIMEOUT_MS) == SQLITE_OK &&
                 run_all(connection, moving, source, target);
    /* Outside WAL mode SQLite refuses to write to a removed file, so a process that has just opened it loses
     * no job. */
    if (moved && has_only_job_tables(connection) &&
        sqlite3_exec(connection, "PRAGMA main.journal_mode = DELETE", NULL, NULL, NULL) == SQLITE_OK) {
        unlink(source);
    }
    sqlite3_close(connection);
}
