/* Testing whether the server accepts a request of some size. It does not report its limit, and closes the
 * connection when a request is too large. */
#include "stores/zookeeper/pipeline.h"

/* One lost connection may have another cause. */
enum {
    TRIES = 2
};

static onelock_status try_path(zookeeper_store *store, const char *path, nanos deadline)
{
    pipeline *pipeline = pipeline_begin(store, deadline, NULL);
    if (!pipeline) {
        return ONELOCK_UNAVAILABLE;
    }
    /* A short request shows first that the connection works. */
    send_stat(pipeline, store->root);
    onelock_status status = ONELOCK_UNAVAILABLE;
    if (pipeline_wait(pipeline) == ONELOCK_OK) {
        send_stat(pipeline, path);
        if (pipeline_wait(pipeline) == ONELOCK_OK) {
            status = ONELOCK_OK;
        } else if (pipeline->failure == ZCONNECTIONLOSS) {
            status = ONELOCK_EXHAUSTED;
        }
    }
    pipeline_end(pipeline);
    return status;
}

onelock_status try_request_size(zookeeper_store *store, size_t size, nanos deadline)
{
    char *path = calloc(1, size + 1);
    if (!path) {
        return ONELOCK_UNAVAILABLE;
    }
    memset(path, 'x', size);
    path[0] = '/';
    onelock_status status = ONELOCK_EXHAUSTED;
    for (int i = 0; i < TRIES && status == ONELOCK_EXHAUSTED; i++) {
        status = try_path(store, path, deadline);
    }
    free(path);
    return status;
}
