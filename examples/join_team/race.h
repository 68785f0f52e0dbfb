/* Threads of several processes join teams at once, with one method of locking. */
#ifndef ONELOCK_EXAMPLES_JOIN_TEAM_RACE_H
#define ONELOCK_EXAMPLES_JOIN_TEAM_RACE_H

#include <onelock.h>

enum {
    PROCESSES = 4,
    THREADS = 4,
    ROUNDS = 60,
    REQUESTS = PROCESSES * THREADS * ROUNDS
};

typedef enum method {
    NO_LOCK,
    PROCESS_LOCAL,
    GLOBAL_KEY,
    USER_KEY,
    USER_AND_TEAM_KEYS,
    METHOD_COUNT
} method;

/* Returns the seconds that it took. No store or database may be open, because it forks. */
double race(method method, const char *database);

/* Exits at a failure. */
void require(onelock_status status, const onelock_error *error);

#endif
