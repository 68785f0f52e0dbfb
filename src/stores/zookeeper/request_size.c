/* Finding out whether the server takes a request of some size. It tells its limit to no client, and closes
 * the connection on a request that is too large. */
#include "stores/zookeeper/zookeeper.h"

/* One lost connection may be chance. */
enum {
    TRIES = 2
};

static size_verdict try_path(zookeeper_store *store, const char *path, nanos deadline)
{
    round_trip *trip;
    if (trip_begin(store, deadline, &trip, NULL) != ONELOCK_OK) {
        return SIZE_UNKNOWN;
    }
    size_verdict verdict = SIZE_UNKNOWN;
    /* A short request shows first that the connection works. */
    ask_stat(trip, store->root);
    if (trip_await(trip, deadline, NULL) == ONELOCK_OK) {
        ask_stat(trip, path);
        if (trip_await(trip, deadline, NULL) == ONELOCK_OK) {
            verdict = SIZE_ACCEPTED;
        } else if (trip_lost_connection(trip)) {
            verdict = SIZE_REFUSED;
        }
    }
    trip_end(trip);
    return verdict;
}

size_verdict try_request_size(zookeeper_store *store, size_t size, nanos deadline)
{
    char *path = calloc(1, size + 1);
    if (!path) {
        return SIZE_UNKNOWN;
    }
    memset(path, 'x', size);
    path[0] = '/';
    size_verdict verdict = SIZE_REFUSED;
    for (int i = 0; i < TRIES && verdict == SIZE_REFUSED; i++) {
        verdict = try_path(store, path, deadline);
    }
    free(path);
    return verdict;
}
