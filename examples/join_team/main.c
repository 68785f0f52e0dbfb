/* Which lock keeps a team's rules? Runs on the default store, or on $ONELOCK_STORE. */
#include "race.h"
#include "teams.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char directory[] = "/tmp/join_team-XXXXXX";
static char database[64];
static pid_t first_process;

static void remove_database(void)
{
    const char *const endings[] = {"", "-wal", "-shm"};
    for (size_t i = 0; i < 3 && getpid() == first_process; i++) {
        char path[80];
        snprintf(path, sizeof path, "%s%s", database, endings[i]);
        unlink(path);
    }
    rmdir(directory);
}

static sqlite3 *fresh_teams(void)
{
    sqlite3 *db = teams_open(database);
    teams_reset(db);
    return db;
}

static bool breaks_rules(audit found)
{
    return found.overfull_teams || found.users_over_limit || found.double_entries || found.forbidden_entries;
}

static bool compare_methods(void)
{
    static const char *const names[METHOD_COUNT] = {"no lock", "process-local lock", "one global key",
                                                    "a key for each user", "user and team keys"};
    printf("%d processes of %d threads make %d requests to join teams of %d.\n\n", PROCESSES, THREADS,
           REQUESTS, TEAM_SIZE);
    printf("%-20s %9s %9s %8s %9s %7s %10s\n", "", "overfull", "users in", "double", "in closed", "", "");
    printf("%-20s %9s %9s %8s %9s %7s %10s\n", "", "teams", "6 or more", "entries", "teams", "joined",
           "requests/s");
    bool correct = true;
    for (method method = 0; method < METHOD_COUNT; method++) {
        sqlite3_close(fresh_teams());
        double seconds = race(method, database);
        sqlite3 *db = teams_open(database);
        audit found = teams_audit(db);
        sqlite3_close(db);
        printf("%-20s %9d %9d %8d %9d %7d %10.0f  %s\n", names[method], found.overfull_teams,
               found.users_over_limit, found.double_entries, found.forbidden_entries, found.members,
               REQUESTS / seconds, breaks_rules(found) ? "broken" : "correct");
        correct &= !(breaks_rules(found) && (method == GLOBAL_KEY || method == USER_AND_TEAM_KEYS));
    }
    return correct;
}

static void print_grant(const onelock_event *event, void *data)
{
    (void)data;
    if (event->kind == ONELOCK_EVENT_GRANTED) {
        printf("  granted after %.0f ms, with token %llu\n", (double)event->wait_us / 1000,
               (unsigned long long)event->token);
    }
}

static bool show_stuck_holder(void)
{
    onelock_store *store;
    onelock_error error;
    require(onelock_open(NULL, ONELOCK_CONFIG(.on_event = print_grant), &store, &error), &error);
    sqlite3 *db = fresh_teams();
    for (int user = 1; user < TEAM_SIZE; user++) {
        teams_add_member(db, &(request){user, 0, NULL});
    }
    const onelock_options *options = ONELOCK_OPTIONS(.wait_ms = 10000, .max_hold_ms = 500);
    const request first = {101, 0, NULL};
    const request second = {102, 0, NULL};
    onelock_lock *stuck;
    onelock_lock *next;

    printf(
        "\nA team has one seat left. User 101 locks it with max_hold = 500 ms, sees the seat, and hangs.\n");
    require(onelock_acquire(store, "demo:team:0", options, &stuck, &error), &error);
    bool first_saw_seat = teams_may_join(db, &first);
    printf("User 102 waits for the team.\n");
    require(onelock_acquire(store, "demo:team:0", options, &next, &error), &error);
    if (teams_may_join(db, &second)) {
        teams_add_member(db, &second);
        printf("User 102 takes the seat.\n");
    }
    onelock_release(next, NULL);

    if (first_saw_seat && onelock_held(stuck)) {
        teams_add_member(db, &first);
    }
    bool told = onelock_release(stuck, &error) == ONELOCK_LOST;
    audit found = teams_audit(db);
    printf("User 101 wakes up: %s.\nThe team has %d of %d members.\n",
           told ? error.message : "it still holds the key", found.members, TEAM_SIZE);
    sqlite3_close(db);
    onelock_close(store);
    return told && !breaks_rules(found);
}

int main(void)
{
    onelock_store *store;
    onelock_report *report;
    onelock_error error;
    require(onelock_open(NULL, NULL, &store, &error), &error);
    require(onelock_inspect(store, "demo:join", &report, &error), &error);
    printf("The store is %s.\n", onelock_store_name(store));
    onelock_report_free(report);
    onelock_close(store);

    if (!mkdtemp(directory)) {
        perror(directory);
        return 1;
    }
    snprintf(database, sizeof database, "%s/teams.db", directory);
    first_process = getpid();
    atexit(remove_database);
    bool correct = compare_methods();
    return show_stuck_holder() && correct ? 0 : 1;
}
