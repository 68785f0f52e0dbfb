#include "bench.h"

double seconds_by(clockid_t clock)
{
    struct timespec now;
    REQUIRE(clock_gettime(clock, &now) == 0);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double microseconds_each(task task, int repeats)
{
    double began = seconds_by(CLOCK_MONOTONIC);
    for (int i = 0; i < repeats; i++) {
        task.once(task.data);
    }
    return (seconds_by(CLOCK_MONOTONIC) - began) * 1e6 / repeats;
}

table *time_alternately(const char *title, const task *tasks, size_t count, int repeats)
{
    table *table = table_new(title, COLUMNS(TIME_COLUMN));
    for (size_t i = 0; i < count; i++) {
        table_add(table, tasks[i].name);
        microseconds_each(tasks[i], repeats);
    }
    for (int round = 0; round < ROUNDS_MAX; round++) {
        for (size_t i = 0; i < count; i++) {
            series_add(table->rows[i].columns, microseconds_each(tasks[i], repeats));
        }
    }
    table_show(table);
    return table;
}

void lock_and_unlock(void *store)
{
    onelock_lock *lock;
    REQUIRE(onelock_acquire(store, "team:42", NULL, &lock, NULL) == ONELOCK_OK);
    REQUIRE(onelock_release(lock, NULL) == ONELOCK_OK);
}

onelock_store *open_for_bench(const char *url)
{
    onelock_store *store;
    EXPECT(ONELOCK_OK, onelock_open(url, NULL, &store, &error));
    return store;
}

double resident_bytes(void)
{
    char line[128];
    FILE *stream = fopen("/proc/self/statm", "re");
    REQUIRE(stream && fgets(line, sizeof line, stream));
    fclose(stream);
    return strtod(line + strcspn(line, " "), NULL) * (double)sysconf(_SC_PAGESIZE);
}
