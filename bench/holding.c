/* What many held locks cost. */
#include "bench.h"
#include "harness/process.h"
#include "servers/redis_server.h"

#include <malloc.h>

enum {
    SOME = 10000,
    MANY = 100000
};

typedef struct hoard {
    onelock_store *store;
    size_t count;
    onelock_lock **locks;
    double bytes_each;
} hoard;

static hoard gather(const char *url, size_t count)
{
    hoard hoard = {open_for_bench(url), count, .locks = calloc(count, sizeof(onelock_lock *))};
    REQUIRE(hoard.locks);
    lock_and_unlock(hoard.store);
    malloc_trim(0);
    double bytes = resident_bytes();
    for (size_t i = 0; i < count; i++) {
        EXPECT(ONELOCK_OK,
               onelock_acquire(hoard.store, TEXT("order:%zu:%zu", count, i), NULL, &hoard.locks[i], &error));
    }
    hoard.bytes_each = (resident_bytes() - bytes) / (double)count;
    return hoard;
}

static double count_lost(const hoard *hoard)
{
    double lost = 0;
    for (size_t i = 0; i < hoard->count; i++) {
        lost += !onelock_held(hoard->locks[i]);
    }
    return lost;
}

/* Closing first ends the holds in batches. */
static void scatter(hoard *hoard)
{
    onelock_close(hoard->store);
    for (size_t i = 0; i < hoard->count; i++) {
        onelock_release(hoard->locks[i], NULL);
    }
    free(hoard->locks);
}

void holding_some(const venue *venue)
{
    static table *table;
    if (!table) {
        table = table_new("10,000 locks held", COLUMNS("Resident bytes each", "Threads", "Descriptors"));
        table->unrelated = true;
    }
    size_t threads = count_threads();
    size_t descriptors = count_descriptors();
    hoard hoard = gather(TEXT("%sttl=4s", venue->url.bytes), SOME);
    /* Long enough for all of them to be renewed. */
    usleep(1500000);
    REQUIRE(count_lost(&hoard) == 0);
    series *columns = table_add(table, venue->name)->columns;
    series_add(&columns[0], hoard.bytes_each);
    series_add(&columns[1], (double)(count_threads() - threads));
    series_add(&columns[2], (double)(count_descriptors() - descriptors));
    table_show(table);
    judge(TEXT("%s, %s: bytes each", table->title.bytes, venue->name), hoard.bytes_each, AT_MOST, 1024);
    scatter(&hoard);
}

/* For a whole lease, which no lock outlives unless it is renewed. */
static void watch_renewal(const hoard *hoard, series *columns)
{
    clockid_t server;
    REQUIRE(clock_getcpuclockid(redis_server.pid, &server) == 0);
    double own_seconds = seconds_by(CLOCK_PROCESS_CPUTIME_ID);
    double server_seconds = seconds_by(server);
    int64_t ms = onelock_store_ttl_ms(hoard->store);
    usleep((useconds_t)ms * 1000);
    series_add(&columns[0], (seconds_by(CLOCK_PROCESS_CPUTIME_ID) - own_seconds) * 1e5 / (double)ms);
    series_add(&columns[1], (seconds_by(server) - server_seconds) * 1e5 / (double)ms);
    series_add(&columns[2], hoard->bytes_each);
}

void holding_many(const venue *venue)
{
    hoard many = gather(venue->url.bytes, MANY);
    table *table = table_new("100,000 locks held for a lease, Redis",
                             COLUMNS("Renewal, % of a core", "The server's share", "Resident bytes each"));
    series *columns = table_add(table, "onelock")->columns;
    watch_renewal(&many, columns);
    table_show(table);
    judge("100,000 locks held, Redis: lost", count_lost(&many), AT_MOST, 0);
    judge("100,000 locks held, Redis: missing in the server", (double)(MANY - redis_number("DBSIZE")),
          AT_MOST, 0);
    judge("100,000 locks held, Redis: renewal, % of a core", median(columns), AT_MOST, 5);

    hoard some = gather(venue->url.bytes, SOME);
    const task tasks[] = {{"100,000 held", lock_and_unlock, many.store},
                          {"10,000 held", lock_and_unlock, some.store}};
    const row *rows = time_in_turn("One more lock, Redis", tasks, COUNT_OF(tasks), 200)->rows;
    judge("100,000 locks held, Redis: time for one more ÷ that with 10,000",
          ratio(rows[0].columns, rows[1].columns), AT_MOST, 1.1);
    scatter(&some);
    scatter(&many);
}
