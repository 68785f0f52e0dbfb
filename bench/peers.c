/* onelock beside its peers and the bare commands, on one server. */
#include "comparison.h"

enum {
    LONG_ROUNDS = 5,
    WORK_US = 100
};

static const load one_key = {"team", 1, .lead_ms = 50, .ms = 700, .work_us = WORK_US};
static const load threads_on_one_key = {"team", 64, .lead_ms = 50, .ms = 700, .work_us = WORK_US};

static void check_fairness(const table *table, double goal)
{
    check_goal(TEXT("%s: least ÷ most served", table->title.bytes), median(&table->rows->columns[FAIRNESS]),
               AT_LEAST, goal);
}

void alone_on_server(const target *target)
{
    comparison comparison = {.target = target};
    comparison_add_all(&comparison, 1);
    comparison_add_bare(&comparison);
    comparison_warm_up(&comparison, one_thread);
    /* A short round has too few grants to tell clients apart where each costs two writes to the disk. */
    bool slow = target->backend->abilities & TABLE_SQL || target->backend == &etcd_backend ||
                target->backend == &zookeeper_backend;
    const table *table =
        comparison_run(&comparison, TEXT("One thread, %s", target->name), slow ? one_slow_thread : one_thread,
                       slow ? SLOW_ROUNDS : SHORT_ROUNDS);
    const row *peer = best_peer(&comparison, table);
    if (peer) {
        check_speed(table, peer, AT_MOST, target->backend == &etcd_backend ? 1.1 : 1);
    }
    check_speed(table, &table->rows[table->count - 1], AT_MOST, 1.15);
    comparison_end(&comparison);
}

static const table *run_contended(comparison *comparison)
{
    comparison_warm_up(comparison, one_key);
    const table *table = comparison_run(
        comparison, TEXT("8 processes on one key, %s", comparison->target->name), one_key, LONG_ROUNDS);
    check_fairness(table, 0.9);
    return table;
}

void contended_on_store(const target *target)
{
    comparison comparison = {.target = target};
    comparison_add_all(&comparison, 8);
    run_contended(&comparison);
    comparison_end(&comparison);
}

void contended_on_redis(const target *target)
{
    comparison comparison = {.target = target};
    comparison_add_all(&comparison, 8);
    comparison_add(&comparison, (client_group){"onelock, 32 processes", "onelock", .role = OURS}, 32);
    const table *table = run_contended(&comparison);
    const row *eight = table->rows;
    const row *thirty_two = &table->rows[table->count - 1];
    const row *redisson = row_of(&comparison, table, "redisson");
    check_speed(table, best_peer(&comparison, table), AT_LEAST, 1.4);
    check_goal(TEXT("%s: worst wait ÷ %s", table->title.bytes, redisson->name),
               ratio(&eight->columns[WORST_WAIT], &redisson->columns[WORST_WAIT]), AT_MOST, 0.2);
    check_goal("32 processes on one key, Redis: grants ÷ those of 8",
               ratio(thirty_two->columns, eight->columns), AT_LEAST, 0.8);
    check_goal("32 processes on one key, Redis: least ÷ most served", median(&thirty_two->columns[FAIRNESS]),
               AT_LEAST, 0.9);
    comparison_end(&comparison);
}

static const table *run_threads(const target *target, const char *title, size_t processes, load load)
{
    comparison comparison = {.target = target};
    comparison_add_all(&comparison, processes);
    comparison_warm_up(&comparison, load);
    const table *table = comparison_run(&comparison, title, load, LONG_ROUNDS);
    check_speed(table, best_peer(&comparison, table), AT_LEAST, 2);
    comparison_end(&comparison);
    return table;
}

void many_keys_on_redis(const target *target)
{
    run_threads(target, "64 threads on different keys, Redis", 1, many_keys);
}

void one_key_on_redis(const target *target)
{
    check_fairness(run_threads(target, "2 processes of 64 threads on one key, Redis", 2, threads_on_one_key),
                   0.5);
}

static void compare_pythons(const target *target, const char *title, size_t processes, load load, int rounds)
{
    comparison comparison = {.target = target};
    comparison_add(&comparison, (client_group){"onelock", "onelock-python", .role = OURS}, processes);
    comparison_add(&comparison, (client_group){"redis-py Lock", "redis-py", .role = PEER}, processes);
    comparison_add(&comparison, (client_group){"onelock in C", "onelock", .role = OURS}, processes);
    comparison_warm_up(&comparison, load);
    const table *table = comparison_run(&comparison, title, load, rounds);
    check_speed(table, best_peer(&comparison, table), processes == 1 ? AT_MOST : AT_LEAST,
                processes == 1 ? 0.5 : 1);
    comparison_end(&comparison);
}

void python_on_redis(const target *target)
{
    compare_pythons(target, "Python, one thread, Redis", 1, one_thread, SHORT_ROUNDS);
    compare_pythons(target, "Python, 8 processes on one key, Redis", 8, one_key, LONG_ROUNDS);
}
