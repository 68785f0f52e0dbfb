#include "teams.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void check(sqlite3 *db, bool passed)
{
    if (!passed) {
        fprintf(stderr, "join_team: %s\n", sqlite3_errmsg(db));
        exit(1);
    }
}

static void bind_number(sqlite3_stmt *statement, const char *name, int value)
{
    sqlite3_bind_int(statement, sqlite3_bind_parameter_index(statement, name), value);
}

/* The first column of the first row, if there is one. */
static int query(sqlite3 *db, const char *sql, const request *request)
{
    sqlite3_stmt *statement;
    check(db, sqlite3_prepare_v2(db, sql, -1, &statement, NULL) == SQLITE_OK);
    bind_number(statement, ":teams", TEAM_COUNT);
    bind_number(statement, ":size", TEAM_SIZE);
    bind_number(statement, ":most", TEAMS_PER_USER);
    if (request) {
        bind_number(statement, ":user", request->user);
        bind_number(statement, ":team", request->team);
        sqlite3_bind_text(statement, sqlite3_bind_parameter_index(statement, ":password"), request->password,
                          -1, SQLITE_STATIC);
    }
    int step = sqlite3_step(statement);
    check(db, step == SQLITE_ROW || step == SQLITE_DONE);
    int value = sqlite3_column_int(statement, 0);
    sqlite3_finalize(statement);
    return value;
}

/* SQLite's own handler sleeps for whole milliseconds, which would hide the differences between the locks. */
static int retry_soon(void *data, int tries)
{
    (void)data;
    usleep(100);
    return tries < 300000;
}

sqlite3 *teams_open(const char *path)
{
    sqlite3 *db;
    int opened = sqlite3_open(path, &db);
    check(db, opened == SQLITE_OK);
    sqlite3_busy_handler(db, retry_soon, NULL);
    query(db, "PRAGMA synchronous = OFF", NULL);
    return db;
}

void teams_reset(sqlite3 *db)
{
    /* A real service would keep a password's hash. */
    static const char *const statements[] = {
        "PRAGMA journal_mode = WAL",
        "CREATE TABLE IF NOT EXISTS team (id INTEGER PRIMARY KEY, size, expires, access, password)",
        "CREATE TABLE IF NOT EXISTS member (user, team, password_given)",
        "CREATE INDEX IF NOT EXISTS member_user ON member (user)",
        "CREATE INDEX IF NOT EXISTS member_team ON member (team)",
        "DELETE FROM member",
        ("WITH RECURSIVE n (id) AS (SELECT 0 UNION ALL SELECT id + 1 FROM n WHERE id + 1 < :teams) "
         "REPLACE INTO team SELECT id, :size, datetime('now', '+1 day'), 'public', NULL FROM n"),
        "UPDATE team SET expires = datetime('now', '-1 day') WHERE id % 10 = 7",
        "UPDATE team SET access = 'private' WHERE id % 10 = 8",
        ("UPDATE team SET access = 'password', password = '" TEAM_PASSWORD "' WHERE id % 10 = 9"),
    };
    for (size_t i = 0; i < sizeof statements / sizeof *statements; i++) {
        query(db, statements[i], NULL);
    }
}

bool teams_may_join(sqlite3 *db, const request *request)
{
    return query(db,
                 "SELECT count(*) FROM team WHERE id = :team AND expires > datetime('now')"
                 " AND (access = 'public' OR access = 'password' AND password = :password)"
                 " AND (SELECT count(*) FROM member WHERE team = :team) < size"
                 " AND (SELECT count(*) FROM member WHERE user = :user) < :most"
                 " AND NOT EXISTS (SELECT 1 FROM member WHERE user = :user AND team = :team)",
                 request);
}

void teams_add_member(sqlite3 *db, const request *request)
{
    query(db, "INSERT INTO member VALUES (:user, :team, :password)", request);
}

audit teams_audit(sqlite3 *db)
{
    return (audit){
        query(db, "SELECT count(*) FROM member", NULL),
        query(db, "SELECT count(*) FROM team WHERE (SELECT count(*) FROM member WHERE team = id) > size",
              NULL),
        query(db,
              "SELECT count(*) FROM (SELECT 1 FROM member GROUP BY user HAVING count(DISTINCT team) > :most)",
              NULL),
        query(db, "SELECT count(*) FROM (SELECT 1 FROM member GROUP BY user, team HAVING count(*) > 1)",
              NULL),
        query(db,
              "SELECT count(*) FROM member JOIN team ON id = team WHERE expires <= datetime('now')"
              " OR access = 'private' OR access = 'password' AND password IS NOT password_given",
              NULL),
    };
}
