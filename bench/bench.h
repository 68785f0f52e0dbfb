/* Speed, as ratios within one run. */
#ifndef ONELOCK_BENCH_H
#define ONELOCK_BENCH_H

#include "figures.h"
#include "servers/backend.h"

#define TIME_COLUMN "µs each"
#define RATE_COLUMN "Grants a second"

/* The store that a part runs on. Its server is up. */
typedef struct venue {
    const backend *backend;
    const char *name; /* as its makers write it */
    int port;
    text url;     /* ends in ? or & */
    text address; /* as the other clients take it */
} venue;

/* ---- timing.c: in this process ---- */

typedef struct task {
    const char *name;
    void (*once)(void *data);
    void *data;
} task;

double seconds_by(clockid_t clock);

/* Times the tasks in turn, in rounds of `repeats`, and shows the table. */
table *time_in_turn(const char *title, const task *tasks, size_t count, int repeats);

/* A task's `once` for a store handle. */
void lock_and_unlock(void *store);

onelock_store *open_for_bench(const char *url);
double resident_bytes(void);

/* ---- The parts ---- */

void alone_in_memory(const venue *venue);
void alone_in_file(const venue *venue);
void threads_in_memory(const venue *venue);
void command_on_file(const venue *venue);
void command_on_etcd(const venue *venue);

void alone_on_server(const venue *venue);
void crowd_on_store(const venue *venue);
void crowd_on_redis(const venue *venue);
void many_keys_on_redis(const venue *venue);
void one_key_on_redis(const venue *venue);
void python_on_redis(const venue *venue);

void holding_some(const venue *venue);
void holding_many(const venue *venue);
void once_on_server(const venue *venue);
void trips_to_server(const venue *venue);
void beside_waits(const venue *venue);
void transaction_on_database(const venue *venue);
void jobs_on_database(const venue *venue);

#endif
