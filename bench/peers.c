/* onelock beside its peers and the bare commands, on one server. */
#include "race.h"

enum {
    SHORT_ROUNDS = 21,
    LONG_ROUNDS = 5,
    WORK_US = 100
};

static const load one_thread = {"team", 1, .lead_ms = 10, .ms = 80};
static const load one_slow_thread = {"team", 1, .lead_ms = 10, .ms = 200};
static const load one_key = {"team", 1, .lead_ms = 50, .ms = 700, .work_us = WORK_US};
static const load many_keys = {"team", 64, .lead_ms = 100, .ms = 400};
static const load threads_on_one_key = {"team", 64, .lead_ms = 50, .ms = 700, .work_us = WORK_US};

static void judge_speed(const table *table, const row *other, bound bound, double target)
{
    judge(TEXT("%s: %s ÷ %s", table->title.bytes, bound == AT_MOST ? "time" : "grants", other->name),
          ratio(table->rows->columns, other->columns), bound, target);
}

static void judge_fairness(const table *table, double target)
{
    judge(TEXT("%s: least ÷ most served", table->title.bytes), median(&table->rows->columns[FAIRNESS]),
          AT_LEAST, target);
}

void alone_on_server(const venue *venue)
{
    race race = {.venue = venue};
    race_enter_all(&race, 1);
    race_enter_bare(&race);
    race_warm(&race, one_thread);
    /* A short round has too few grants to tell clients apart where each costs two writes to the disk. */
    bool slow = venue->backend->abilities & TABLE_SQL || venue->backend == &etcd_backend ||
                venue->backend == &zookeeper_backend;
    const table *table =
        race_run(&race, TEXT("One thread, %s", venue->name), slow ? one_slow_thread : one_thread,
                 slow ? SHORT_ROUNDS / 2 + 1 : SHORT_ROUNDS);
    const row *peer = best_peer(&race, table);
    if (peer) {
        judge_speed(table, peer, AT_MOST, venue->backend == &etcd_backend ? 1.1 : 1);
    }
    judge_speed(table, &table->rows[table->count - 1], AT_MOST, 1.15);
    race_end(&race);
}

static const table *run_crowd(race *race)
{
    race_warm(race, one_key);
    const table *table =
        race_run(race, TEXT("8 processes on one key, %s", race->venue->name), one_key, LONG_ROUNDS);
    judge_fairness(table, 0.9);
    return table;
}

void crowd_on_store(const venue *venue)
{
    race race = {.venue = venue};
    race_enter_all(&race, 8);
    run_crowd(&race);
    race_end(&race);
}

void crowd_on_redis(const venue *venue)
{
    race race = {.venue = venue};
    race_enter_all(&race, 8);
    race_enter(&race, (team){"onelock, 32 processes", "onelock", .role = OURS}, 32);
    const table *table = run_crowd(&race);
    const row *eight = table->rows;
    const row *thirty_two = &table->rows[table->count - 1];
    const row *redisson = row_of(&race, table, "redisson");
    judge_speed(table, best_peer(&race, table), AT_LEAST, 1.4);
    judge(TEXT("%s: worst wait ÷ %s", table->title.bytes, redisson->name),
          ratio(&eight->columns[WORST_WAIT], &redisson->columns[WORST_WAIT]), AT_MOST, 0.2);
    judge("32 processes on one key, Redis: grants ÷ those of 8", ratio(thirty_two->columns, eight->columns),
          AT_LEAST, 0.8);
    judge("32 processes on one key, Redis: least ÷ most served", median(&thirty_two->columns[FAIRNESS]),
          AT_LEAST, 0.9);
    race_end(&race);
}

static const table *run_threads(const venue *venue, const char *title, size_t processes, load load)
{
    race race = {.venue = venue};
    race_enter_all(&race, processes);
    race_warm(&race, load);
    const table *table = race_run(&race, title, load, LONG_ROUNDS);
    judge_speed(table, best_peer(&race, table), AT_LEAST, 2);
    race_end(&race);
    return table;
}

void many_keys_on_redis(const venue *venue)
{
    run_threads(venue, "64 threads on different keys, Redis", 1, many_keys);
}

void one_key_on_redis(const venue *venue)
{
    judge_fairness(run_threads(venue, "2 processes of 64 threads on one key, Redis", 2, threads_on_one_key),
                   0.5);
}

static void race_pythons(const venue *venue, const char *title, size_t processes, load load, int rounds)
{
    race race = {.venue = venue};
    race_enter(&race, (team){"onelock", "onelock-python", .role = OURS}, processes);
    race_enter(&race, (team){"redis-py Lock", "redis-py", .role = PEER}, processes);
    race_warm(&race, load);
    const table *table = race_run(&race, title, load, rounds);
    judge_speed(table, best_peer(&race, table), processes == 1 ? AT_MOST : AT_LEAST, 1);
    race_end(&race);
}

void python_on_redis(const venue *venue)
{
    race_pythons(venue, "Python, one thread, Redis", 1, one_thread, SHORT_ROUNDS);
    race_pythons(venue, "Python, 8 processes on one key, Redis", 8, one_key, LONG_ROUNDS);
}
