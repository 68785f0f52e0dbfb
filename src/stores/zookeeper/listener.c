/* Watches, whose notifications the client delivers on its own thread.
 *
 * After a reconnection the client sends all of its watches in one request. If that exceeds jute.maxbuffer, no
 * server accepts the session again. So this file counts the watches that the client has or may soon have. A
 * watch lasts until it fires, even if its waiter has given up. */
#include "stores/zookeeper/store.h"

#include <search.h>

struct watch {
    const char *path; /* stored after the struct */
    size_t pending_requests;
    bool is_set;
};

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const watch *)a)->path, ((const watch *)b)->path);
}

static watch *find_watch(zookeeper_store *store, const char *path)
{
    watch **found = tfind(&(watch){.path = path}, &store->watches, compare_paths);
    return found ? *found : NULL;
}

static watch *add_watch(zookeeper_store *store, const char *path)
{
    bool fits = store->watch_bytes + encoded_size(path) <= WATCH_BYTES_MAX;
    watch *watch = fits ? calloc(1, sizeof *watch + strlen(path) + 1) : NULL;
    if (!watch) {
        return NULL;
    }
    watch->path = memcpy(watch + 1, path, strlen(path) + 1);
    if (!tsearch(watch, &store->watches, compare_paths)) {
        free(watch);
        return NULL;
    }
    store->watch_bytes += encoded_size(path);
    return watch;
}

static void remove_if_unused(zookeeper_store *store, watch *watch)
{
    if (!watch->pending_requests && !watch->is_set) {
        tdelete(watch, &store->watches, compare_paths);
        store->watch_bytes -= encoded_size(watch->path);
        free(watch);
    }
}

watch *watch_reserve(zookeeper_store *store, const char *path)
{
    pthread_mutex_lock(&store->mutex);
    watch *watch = find_watch(store, path);
    watch = watch ? watch : add_watch(store, path);
    if (watch) {
        watch->pending_requests++;
    }
    pthread_mutex_unlock(&store->mutex);
    return watch;
}

void watch_replied(zookeeper_store *store, watch *watch, bool was_set)
{
    watch->pending_requests--;
    watch->is_set |= was_set;
    remove_if_unused(store, watch);
}

void watches_clear(zookeeper_store *store)
{
    tdestroy(store->watches, free);
    store->watches = NULL;
    store->watch_bytes = 0;
}

void on_watch_event(zhandle_t *client, int type, int state, const char *path, void *context)
{
    (void)client, (void)state;
    zookeeper_store *store = context;
    if (type == ZOO_SESSION_EVENT) {
        return;
    }
    pthread_mutex_lock(&store->mutex);
    watch *watch = find_watch(store, path);
    if (watch) {
        watch->is_set = false;
        remove_if_unused(store, watch);
    }
    pthread_mutex_unlock(&store->mutex);
    cursor rest = {path, strlen(path)};
    char name[NAME_LENGTH_MAX + 1];
    if (cursor_skip(&rest, store->root) && cursor_skip(&rest, "/") &&
        lock_name_parse(cursor_field(&rest, '/'), name)) {
        store->callbacks->wake(store->callbacks, name, strlen(name), 0);
    }
}
