/* Teams and their members, in SQLite. Nothing here locks, and no constraint guards the rules. */
#ifndef ONELOCK_EXAMPLES_JOIN_TEAM_TEAMS_H
#define ONELOCK_EXAMPLES_JOIN_TEAM_TEAMS_H

#include <sqlite3.h>
#include <stdbool.h>

enum {
    TEAM_COUNT = 400,
    TEAM_SIZE = 4,
    TEAMS_PER_USER = 5
};

#define TEAM_PASSWORD "sesame"

typedef struct request {
    int user;
    int team;
    const char *password;
} request;

/* How often the data breaks each rule. */
typedef struct audit {
    int members;
    int overfull_teams;
    int users_over_limit;
    int double_entries;
    int forbidden_entries; /* in a team that is expired or private, or with a wrong password */
} audit;

/* All of these exit at a database error. A connection is for one thread. */
sqlite3 *teams_open(const char *path);

/* Of each ten teams, the seventh has expired, the eighth is private and the ninth has a password. */
void teams_reset(sqlite3 *db);

bool teams_may_join(sqlite3 *db, const request *request);
void teams_add_member(sqlite3 *db, const request *request);
audit teams_audit(sqlite3 *db);

#endif
