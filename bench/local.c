/* The stores that need no server, which are too quick to be timed through a peer's loop. */
#include "bench.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>

static void compare_with_bare(const target *target, task bare, int repeats, double goal)
{
    onelock_store *store = open_for_bench(target->url.bytes);
    const char *title = TEXT("One thread, %s", target->name);
    const row *rows =
        time_alternately(title, (task[]){{"onelock", lock_and_unlock, store}, bare}, 2, repeats)->rows;
    check_goal(TEXT("%s: time ÷ %s", title, bare.name), ratio(rows[0].columns, rows[1].columns), AT_MOST,
               goal);
    onelock_close(store);
}

static void mutex_pair(void *mutex)
{
    pthread_mutex_lock(mutex);
    pthread_mutex_unlock(mutex);
}

static void *do_nothing(void *data)
{
    return data;
}

void alone_in_memory(const target *target)
{
    /* In a process that has never had a thread, glibc's mutex skips its atomic instructions. */
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, do_nothing, NULL) == 0 && pthread_join(thread, NULL) == 0);
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    compare_with_bare(target, (task){"a mutex pair", mutex_pair, &mutex}, 100000, 15);
}

static void open_flock_close(void *path)
{
    int fd = open(path, O_RDWR | O_CREAT, 0600);
    REQUIRE(flock(fd, LOCK_EX) == 0);
    close(fd);
}

void alone_in_file(const target *target)
{
    char *path = TEXT("%s/flock", file_directory().bytes);
    compare_with_bare(target, (task){"open, flock, close", open_flock_close, path}, 5000, 2);
}

enum {
    GRANTS_BY_EACH = 200000
};

typedef struct locker {
    pthread_t thread;
    onelock_store *store;
    char key[32];
} locker;

static void *lock_repeatedly(void *data)
{
    const locker *locker = data;
    for (int i = 0; i < GRANTS_BY_EACH; i++) {
        onelock_lock *lock;
        REQUIRE(onelock_acquire(locker->store, locker->key, NULL, &lock, NULL) == ONELOCK_OK);
        REQUIRE(onelock_release(lock, NULL) == ONELOCK_OK);
    }
    return NULL;
}

/* Each round has other keys, so that the result does not depend on whether two keys share a shard. */
static double rate_of_threads(onelock_store *store, int count, int round)
{
    locker lockers[2];
    double began = seconds_by(CLOCK_MONOTONIC);
    for (int i = 0; i < count; i++) {
        lockers[i].store = store;
        snprintf(lockers[i].key, sizeof lockers[i].key, "team:%d", 2 * round + i);
        REQUIRE(pthread_create(&lockers[i].thread, NULL, lock_repeatedly, &lockers[i]) == 0);
    }
    for (int i = 0; i < count; i++) {
        pthread_join(lockers[i].thread, NULL);
    }
    return count * GRANTS_BY_EACH / (seconds_by(CLOCK_MONOTONIC) - began);
}

void threads_in_memory(const target *target)
{
    onelock_store *store = open_for_bench(target->url.bytes);
    table *table = table_new(TEXT("Threads on different keys, %s", target->name), COLUMNS(RATE_COLUMN));
    series *two = table_add(table, "2 threads")->columns;
    series *one = table_add(table, "1 thread")->columns;
    for (int round = 0; round < ROUNDS_MAX; round++) {
        series_add(two, rate_of_threads(store, 2, round));
        series_add(one, rate_of_threads(store, 1, round));
    }
    table_show(table);
    check_goal(TEXT("%s: 2 threads' grants ÷ 1's", table->title.bytes), ratio(two, one), AT_LEAST, 1.7);
    onelock_close(store);
}
