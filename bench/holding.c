/* What many held locks cost the process. */
#include "bench.h"
#include "support/process.h"

#include <malloc.h>

enum {
    LOCKS = 10000
};

static long resident_bytes(void)
{
    char line[128];
    FILE *stream = fopen("/proc/self/statm", "r");
    REQUIRE(stream && fgets(line, sizeof line, stream));
    fclose(stream);
    return strtol(line + strcspn(line, " "), NULL, 10) * sysconf(_SC_PAGESIZE);
}

static void measure(const backend *backend)
{
    static onelock_lock *locks[LOCKS];
    onelock_store *store = open_for_bench(TEXT("%sttl=4s", backend->url(backend->start()).bytes));
    lock_and_unlock(store);
    malloc_trim(0);
    long bytes = resident_bytes();
    size_t threads = count_threads();
    size_t descriptors = count_descriptors();
    for (size_t i = 0; i < LOCKS; i++) {
        EXPECT(ONELOCK_OK, onelock_acquire(store, TEXT("order:%zu", i), NULL, &locks[i], &error));
    }
    /* Long enough for all of them to be renewed. */
    THROUGHOUT(1500, onelock_held(locks[0]));
    printf("%-14s %d held locks add %ld resident bytes each, and in all %zu threads and %zu descriptors\n",
           TEXT("%s://", backend->name), LOCKS, (resident_bytes() - bytes) / LOCKS, count_threads() - threads,
           count_descriptors() - descriptors);
    for (size_t i = 0; i < LOCKS; i++) {
        EXPECT(ONELOCK_OK, onelock_release(locks[i], &error));
    }
    onelock_close(store);
    backend->stop();
}

void bench_holding(void)
{
    measure(&memory_backend);
    measure(&file_backend);
    measure(&redis_backend);
}
