/* onelock beside its peers and the bare commands, on one server. */
#include "comparison.h"

enum {
    LONG_ROUNDS = 5,
    WORK_US = 100
};

static const load one_key = {"team", 1, .lead_ms = 50, .ms = 700, .work_us = WORK_US};
static const load threads_on_one_key = {"team", 64, .lead_ms = 50, .ms = 700, .work_us = WORK_US};

static void check_fairness(const table *table, const row *row)
{
    check_goal(TEXT("%s: fairness of %s", table->title.bytes, row->name), median(&row->columns[FAIRNESS]),
               AT_LEAST, 0.9);
}

static double goal_beside_bare(const target *target)
{
    return target->backend->abilities & TABLE_SQL ? 1.5 : target->backend == &redis_backend ? 1.2 : 1.15;
}

void alone_on_server(const target *target)
{
    comparison comparison = {.target = target};
    comparison_add_all(&comparison, 1);
    comparison_add_bare(&comparison);
    comparison_warm_up(&comparison, one_thread);
    /* A short round has too few grants to tell clients apart where each costs two writes to the disk. */
    bool slow = target->backend->abilities & TABLE_SQL || target->backend == &etcd_backend ||
                target->backend == &zookeeper_backend || target->delay_ms;
    const table *table =
        comparison_run(&comparison, TEXT("One thread, %s", target->name), slow ? one_slow_thread : one_thread,
                       slow ? SLOW_ROUNDS : SHORT_ROUNDS);
    const row *peer = best_peer(&comparison, table);
    if (peer && !target->delay_ms) {
        check_speed(table, peer, AT_MOST, target->backend == &etcd_backend ? 1.1 : 1);
    }
    check_speed(table, &table->rows[table->count - 1], AT_MOST, goal_beside_bare(target));
    comparison_end(&comparison);
}

static const table *run_contended(comparison *comparison)
{
    comparison_warm_up(comparison, one_key);
    /* At a distance, the result is within a few percent of its target, and rounds differ by as much. */
    int rounds = comparison->target->delay_ms ? 3 * LONG_ROUNDS : LONG_ROUNDS;
    const table *table = comparison_run(
        comparison, TEXT("8 processes on one key, %s", comparison->target->name), one_key, rounds);
    check_fairness(table, table->rows);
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
    check_speed(table, best_peer(&comparison, table), AT_LEAST, target->delay_ms ? 1.7 : 1.4);
    check_goal(TEXT("%s: worst wait ÷ %s", table->title.bytes, redisson->name),
               ratio(&eight->columns[WORST_WAIT], &redisson->columns[WORST_WAIT]), AT_MOST, 0.2);
    check_goal(TEXT("32 processes on one key, %s: grants ÷ those of 8", target->name),
               ratio(thirty_two->columns, eight->columns), AT_LEAST, 0.8);
    check_fairness(table, thirty_two);
    comparison_end(&comparison);
}

void many_keys_on_redis(const target *target)
{
    comparison comparison = {.target = target};
    comparison_add_all(&comparison, 1);
    comparison_warm_up(&comparison, many_keys);
    const table *table = comparison_run(&comparison, TEXT("64 threads on different keys, %s", target->name),
                                        many_keys, SLOW_ROUNDS);
    check_speed(table, best_peer(&comparison, table), AT_LEAST, target->delay_ms ? 1 : 1.5);
    comparison_end(&comparison);
}

static void run_threads_on_one_key(comparison *comparison)
{
    const target *target = comparison->target;
    comparison_warm_up(comparison, threads_on_one_key);
    const table *table =
        comparison_run(comparison, TEXT("2 processes of 64 threads on one key, %s", target->name),
                       threads_on_one_key, LONG_ROUNDS);
    const row *peer = best_peer(comparison, table);
    for (const row *ours = table->rows; comparison->groups[ours - table->rows].role == OURS; ours++) {
        check_goal(TEXT("%s: grants of %s ÷ %s", table->title.bytes, ours->name, peer->name),
                   ratio(ours->columns, peer->columns), AT_LEAST, target->delay_ms ? 4 : 2);
        check_fairness(table, ours);
    }
    comparison_end(comparison);
}

void one_key_on_redis(const target *target)
{
    comparison comparison = {.target = target};
    comparison_add_all(&comparison, 2);
    run_threads_on_one_key(&comparison);
}

/* Of the peers on SQL, only JdbcLockRegistry can wait for a lock. */
void one_key_on_database(const target *target)
{
    comparison comparison = {.target = target};
    comparison_add(&comparison, (client_group){"onelock", "onelock", .role = OURS}, 2);
    comparison_add(&comparison,
                   (client_group){"onelock with lease rows", "onelock", OURS, .options = "method=table"}, 2);
    comparison_add(&comparison,
                   (client_group){"JdbcLockRegistry", "jdbc-lock-registry", PEER, .is_jvm = true}, 2);
    run_threads_on_one_key(&comparison);
}

static void compare_pythons(const target *target, const char *title, size_t processes, load load, int rounds)
{
    comparison comparison = {.target = target};
    comparison_add(&comparison, (client_group){"onelock", "onelock-python", .role = OURS}, processes);
    comparison_add(&comparison, (client_group){"redis-py Lock", "redis-py", .role = PEER}, processes);
    comparison_add(&comparison, (client_group){"onelock in C", "onelock", .role = OURS}, processes);
    if (processes == 1) {
        comparison_add_bare(&comparison);
    }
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
