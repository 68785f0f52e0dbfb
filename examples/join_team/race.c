#include "race.h"

#include "teams.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    RACERS = PROCESSES * THREADS,
    THINK_US = 2000
};

typedef struct racer {
    pthread_t thread;
    int number;
    way way;
    onelock_store *store;
    sqlite3 *db;
    request request;
} racer;

void require(onelock_status status, const onelock_error *error)
{
    if (status != ONELOCK_OK) {
        fprintf(stderr, "join_team: %s\n", error->message);
        exit(1);
    }
}

/* Check, then act: right only while nobody else acts on this user or this team. */
static void check_and_join(const onelock_lock *lock, void *data)
{
    const racer *racer = data;
    if (teams_may_join(racer->db, &racer->request)) {
        usleep(THINK_US); /* stands for a call to another service */
        if (!lock || onelock_held(lock)) {
            teams_add_member(racer->db, &racer->request);
        }
    }
}

static void join(racer *racer)
{
    if (racer->way == NO_LOCK) {
        check_and_join(NULL, racer);
        return;
    }
    char user[32];
    char team[32];
    snprintf(user, sizeof user, "demo:user:%d", racer->request.user);
    snprintf(team, sizeof team, "demo:team:%d", racer->request.team);
    const char *keys[] = {racer->way < USER_KEY ? "demo:join" : user, team};
    size_t count = racer->way == USER_AND_TEAM_KEYS ? 2 : 1;
    onelock_error error;
    require(onelock_with_all(racer->store, keys, count,
                             ONELOCK_OPTIONS(.wait_ms = 60000, .max_hold_ms = 10000), check_and_join, racer,
                             &error),
            &error);
}

/* Most rounds are ordinary traffic. In the others everyone wants the same thing. */
static request request_for(int round, int number)
{
    int serial = round * RACERS + number;
    request request = {serial, serial % (TEAM_COUNT / 2), serial % 3 ? TEAM_PASSWORD : "guess"};
    int own_teams = TEAM_COUNT / 2 + round / 6 * 20;
    if (round % 6 == 0) { /* a rush on one team */
        request.team = own_teams;
    } else if (round % 6 == 2) { /* one user in many tabs */
        request.user = round * RACERS;
        request.team = own_teams + 2 + number;
    } else if (round % 6 == 4) { /* one click, sent many times */
        request.user = round * RACERS;
        request.team = own_teams + 1;
    }
    return request;
}

static void *run_racer(void *data)
{
    racer *racer = data;
    for (int round = 0; round < ROUNDS; round++) {
        racer->request = request_for(round, racer->number);
        join(racer);
    }
    return NULL;
}

static _Noreturn void run_process(int process, way way, const char *database, int start_gate)
{
    onelock_store *store;
    onelock_error error;
    require(onelock_open(way == PROCESS_LOCAL ? "memory://" : NULL, NULL, &store, &error), &error);
    racer racers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        racers[i] =
            (racer){.number = process * THREADS + i, .way = way, .store = store, .db = teams_open(database)};
    }
    bool started = read(start_gate, &(char){0}, 1) == 0;
    for (int i = 0; i < THREADS; i++) {
        if (!started || pthread_create(&racers[i].thread, NULL, run_racer, &racers[i]) != 0) {
            exit(1);
        }
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(racers[i].thread, NULL);
        sqlite3_close(racers[i].db);
    }
    onelock_close(store);
    _exit(0);
}

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double race(way way, const char *database)
{
    int gate[2];
    bool passed = pipe(gate) == 0 && fflush(stdout) == 0;
    for (int process = 0; process < PROCESSES && passed; process++) {
        pid_t pid = fork();
        if (pid == 0) {
            close(gate[1]);
            run_process(process, way, database, gate[0]);
        }
        passed = pid > 0;
    }
    double began = seconds();
    passed = passed && close(gate[0]) == 0 && close(gate[1]) == 0;
    for (int status; passed && wait(&status) > 0;) {
        passed = status == 0;
    }
    if (!passed) {
        fprintf(stderr, "join_team: a racing process failed\n");
        exit(1);
    }
    return seconds() - began;
}
