/* What many held locks cost. */
#include "bench.h"
#include "harness/process.h"
#include "servers/redis_server.h"

#include <malloc.h>

enum {
    SOME = 10000,
    MANY = 100000
};

typedef struct held_locks {
    onelock_store *store;
    size_t count;
    onelock_lock **locks;
    double bytes_each;
} held_locks;

static held_locks hold_many(const char *url, size_t count)
{
    held_locks held = {open_for_bench(url), count, .locks = calloc(count, sizeof(onelock_lock *))};
    REQUIRE(held.locks);
    lock_and_unlock(held.store);
    malloc_trim(0);
    double bytes = resident_bytes();
    for (size_t i = 0; i < count; i++) {
        EXPECT(ONELOCK_OK,
               onelock_acquire(held.store, TEXT("order:%zu:%zu", count, i), NULL, &held.locks[i], &error));
    }
    held.bytes_each = (resident_bytes() - bytes) / (double)count;
    return held;
}

static double count_lost(const held_locks *held)
{
    double lost = 0;
    for (size_t i = 0; i < held->count; i++) {
        lost += !onelock_held(held->locks[i]);
    }
    return lost;
}

/* Closing first ends the holds in batches. */
static void release_all(held_locks *held)
{
    onelock_close(held->store);
    for (size_t i = 0; i < held->count; i++) {
        onelock_release(held->locks[i], NULL);
    }
    free(held->locks);
}

void holding_some(const target *target)
{
    static table *table;
    if (!table) {
        table = table_new("10,000 locks held", COLUMNS("Resident bytes each", "Threads", "Descriptors"));
        table->unrelated = true;
    }
    size_t threads = count_threads();
    size_t descriptors = count_descriptors();
    held_locks held = hold_many(TEXT("%sttl=4s", target->url.bytes), SOME);
    /* Long enough for all of them to be renewed. */
    usleep(1500000);
    REQUIRE(count_lost(&held) == 0);
    series *columns = table_add(table, target->name)->columns;
    series_add(&columns[0], held.bytes_each);
    series_add(&columns[1], (double)(count_threads() - threads));
    series_add(&columns[2], (double)(count_descriptors() - descriptors));
    table_show(table);
    check_goal(TEXT("%s, %s: bytes each", table->title.bytes, target->name), held.bytes_each, AT_MOST, 1024);
    release_all(&held);
}

/* Watches for a whole lease, so every lock must be renewed in that time. */
static void watch_renewal(const held_locks *held, series *columns)
{
    clockid_t server;
    REQUIRE(clock_getcpuclockid(redis_server.pid, &server) == 0);
    double own_seconds = seconds_by(CLOCK_PROCESS_CPUTIME_ID);
    double server_seconds = seconds_by(server);
    int64_t ms = onelock_store_ttl_ms(held->store);
    usleep((useconds_t)ms * 1000);
    series_add(&columns[0], (seconds_by(CLOCK_PROCESS_CPUTIME_ID) - own_seconds) * 1e5 / (double)ms);
    series_add(&columns[1], (seconds_by(server) - server_seconds) * 1e5 / (double)ms);
    series_add(&columns[2], held->bytes_each);
}

void holding_many(const target *target)
{
    held_locks many = hold_many(target->url.bytes, MANY);
    table *table = table_new("100,000 locks held for a lease, Redis",
                             COLUMNS("Renewal, % of a core", "The server's share", "Resident bytes each"));
    series *columns = table_add(table, "onelock")->columns;
    watch_renewal(&many, columns);
    table_show(table);
    check_goal("100,000 locks held, Redis: lost", count_lost(&many), AT_MOST, 0);
    check_goal("100,000 locks held, Redis: missing in the server", (double)(MANY - redis_number("DBSIZE")),
               AT_MOST, 0);
    check_goal("100,000 locks held, Redis: renewal, % of a core", median(columns), AT_MOST, 5);

    held_locks some = hold_many(target->url.bytes, SOME);
    const task tasks[] = {{"100,000 held", lock_and_unlock, many.store},
                          {"10,000 held", lock_and_unlock, some.store}};
    const row *rows = time_alternately("One more lock, Redis", tasks, COUNT_OF(tasks), 200)->rows;
    check_goal("100,000 locks held, Redis: time for one more ÷ that with 10,000",
               ratio(rows[0].columns, rows[1].columns), AT_MOST, 1.1);
    release_all(&some);
    release_all(&many);
}
