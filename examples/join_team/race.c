#include "race.h"

#include "teams.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    WORKERS = PROCESSES * THREADS,
    THINK_US = 2000
};

typedef struct worker {
    pthread_t thread;
    int number;
    method method;
    onelock_store *store;
    sqlite3 *db;
    request request;
} worker;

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
    const worker *worker = data;
    if (teams_may_join(worker->db, &worker->request)) {
        usleep(THINK_US); /* simulates a call to another service */
        if (!lock || onelock_held(lock)) {
            teams_add_member(worker->db, &worker->request);
        }
    }
}

static void join(worker *worker)
{
    if (worker->method == NO_LOCK) {
        check_and_join(NULL, worker);
        return;
    }
    char user[32];
    char team[32];
    snprintf(user, sizeof user, "demo:user:%d", worker->request.user);
    snprintf(team, sizeof team, "demo:team:%d", worker->request.team);
    const char *keys[] = {worker->method < USER_KEY ? "demo:join" : user, team};
    size_t count = worker->method == USER_AND_TEAM_KEYS ? 2 : 1;
    onelock_error error;
    require(onelock_with_all(worker->store, keys, count,
                             ONELOCK_OPTIONS(.wait_ms = 60000, .max_hold_ms = 10000), check_and_join, worker,
                             &error),
            &error);
}

/* Most rounds are ordinary traffic. In the others everyone wants the same thing. */
static request request_for(int round, int number)
{
    int serial = round * WORKERS + number;
    request request = {serial, serial % (TEAM_COUNT / 2), serial % 3 ? TEAM_PASSWORD : "guess"};
    int own_teams = TEAM_COUNT / 2 + round / 6 * 20;
    if (round % 6 == 0) { /* everyone joins one team */
        request.team = own_teams;
    } else if (round % 6 == 2) { /* one user in many tabs */
        request.user = round * WORKERS;
        request.team = own_teams + 2 + number;
    } else if (round % 6 == 4) { /* one click, sent many times */
        request.user = round * WORKERS;
        request.team = own_teams + 1;
    }
    return request;
}

static void *run_worker(void *data)
{
    worker *worker = data;
    for (int round = 0; round < ROUNDS; round++) {
        worker->request = request_for(round, worker->number);
        join(worker);
    }
    return NULL;
}

static _Noreturn void run_process(int process, method method, const char *database, int start_fd)
{
    onelock_store *store;
    onelock_error error;
    require(onelock_open(method == PROCESS_LOCAL ? "memory://" : NULL, NULL, &store, &error), &error);
    worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker){
            .number = process * THREADS + i, .method = method, .store = store, .db = teams_open(database)};
    }
    bool started = read(start_fd, &(char){0}, 1) == 0;
    for (int i = 0; i < THREADS; i++) {
        if (!started || pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]) != 0) {
            exit(1);
        }
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        sqlite3_close(workers[i].db);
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

double race(method method, const char *database)
{
    int start_pipe[2];
    bool passed = pipe(start_pipe) == 0 && fflush(stdout) == 0;
    for (int process = 0; process < PROCESSES && passed; process++) {
        pid_t pid = fork();
        if (pid == 0) {
            close(start_pipe[1]);
            run_process(process, method, database, start_pipe[0]);
        }
        passed = pid > 0;
    }
    double began = seconds();
    passed = passed && close(start_pipe[0]) == 0 && close(start_pipe[1]) == 0;
    for (int status; passed && wait(&status) > 0;) {
        passed = status == 0;
    }
    if (!passed) {
        fprintf(stderr, "join_team: a racing process failed\n");
        exit(1);
    }
    return seconds() - began;
}
