/* What a lock and running work once cost the store, in requests that a relay counts. */
#include "bench.h"
#include "faults/relay.h"

#include <pthread.h>

enum {
    DUPLICATES = 1000,
    REPEATS = 100,
    ROUNDS = 3,
    WORK_MS = 100
};

typedef struct burst {
    onelock_store *store;
    const char *key;
    int callers;
    atomic_int arrived;
    atomic_int runs;
} burst;

static bool work(const onelock_lock *lock, onelock_result *result, void *data)
{
    (void)lock;
    burst *burst = data;
    burst->runs++;
    EVENTUALLY(burst->arrived >= burst->callers);
    usleep(WORK_MS * 1000);
    return onelock_result_append(result, "answer", 6);
}

static void *call(void *data)
{
    burst *burst = data;
    onelock_result *result;
    burst->arrived++;
    EXPECT(ONELOCK_OK, onelock_once(burst->store, burst->key, NULL, work, burst, &result, &error));
    REQUIRE(strcmp(onelock_result_bytes(result, NULL), "answer") == 0);
    onelock_result_free(result);
    return NULL;
}

static double requests_for_burst(burst *burst, relay *relay)
{
    static pthread_t threads[DUPLICATES];
    size_t before = relay_requests(relay);
    for (int i = 0; i < burst->callers; i++) {
        REQUIRE(pthread_create(&threads[i], NULL, call, burst) == 0);
    }
    for (int i = 0; i < burst->callers; i++) {
        pthread_join(threads[i], NULL);
    }
    REQUIRE(burst->runs == 1);
    return (double)(relay_requests(relay) - before);
}

static double requests_for_replay(burst *done, relay *relay)
{
    size_t before = relay_requests(relay);
    for (int i = 0; i < REPEATS; i++) {
        call(done);
    }
    REQUIRE(done->runs == 1);
    return (double)(relay_requests(relay) - before) / REPEATS;
}

void once_on_server(const target *target)
{
    relay *relay = relay_start(target->port);
    onelock_store *store = open_for_bench(target->backend->url(relay_port(relay)).bytes);
    requests_for_burst(&(burst){store, "warm", .callers = 1}, relay);

    table *table = table_new(TEXT("Running once, %s", target->name), COLUMNS("Requests"));
    table->unrelated = true;
    series *one = table_add(table, "one call")->columns;
    series *many = table_add(table, "1,000 duplicates at once")->columns;
    series *replay = table_add(table, "a replay")->columns;
    for (int round = 0; round < ROUNDS; round++) {
        burst single = {store, TEXT("single:%d", round), .callers = 1};
        series_add(one, requests_for_burst(&single, relay));
        series_add(
            many, requests_for_burst(&(burst){store, TEXT("burst:%d", round), .callers = DUPLICATES}, relay));
        series_add(replay, requests_for_replay(&single, relay));
    }
    table_show(table);
    check_goal(TEXT("%s: round trips for a replay", table->title.bytes), median(replay), AT_MOST, 1);
    check_goal(TEXT("%s: requests for 1,000 duplicates ÷ one call's", table->title.bytes), ratio(many, one),
               AT_MOST, 1.5);
    onelock_close(store);
    relay_stop(relay);
}

void round_trips_to_server(const target *target)
{
    relay *relay = relay_start(target->port);
    onelock_store *store = open_for_bench(target->backend->url(relay_port(relay)).bytes);
    lock_and_unlock(store);
    size_t before = relay_requests(relay);
    for (int i = 0; i < REPEATS; i++) {
        lock_and_unlock(store);
    }
    check_goal(TEXT("One thread, %s: round trips", target->name),
               (double)(relay_requests(relay) - before) / REPEATS, AT_MOST, 2);
    onelock_close(store);
    relay_stop(relay);
}
