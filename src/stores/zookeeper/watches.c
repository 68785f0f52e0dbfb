#include "stores/zookeeper/watches.h"

#include "stores/zookeeper/sizes.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

struct watch {
    const char *path; /* follows the struct in its allocation */
    size_t requests;  /* that have no answer yet */
    bool is_set;
};

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const watch *)a)->path, ((const watch *)b)->path);
}

void watches_init(watches *watches)
{
    *watches = (struct watches){.mutex = PTHREAD_MUTEX_INITIALIZER};
}

void watches_clear(watches *watches)
{
    tdestroy(watches->tree, free);
    watches->tree = NULL;
    watches->bytes = 0;
}

static watch *find(watches *watches, const char *path)
{
    watch **found = tfind(&(watch){.path = path}, &watches->tree, compare_paths);
    return found ? *found : NULL;
}

static watch *add(watches *watches, const char *path)
{
    size_t size = encoded_size(path);
    watch *made =
        watches->bytes + size <= WATCH_BYTES_MAX ? calloc(1, sizeof *made + strlen(path) + 1) : NULL;
    if (!made) {
        return NULL;
    }
    made->path = memcpy(made + 1, path, strlen(path) + 1);
    if (!tsearch(made, &watches->tree, compare_paths)) {
        free(made);
        return NULL;
    }
    watches->bytes += size;
    return made;
}

static void remove_if_unused(watches *watches, watch *watch)
{
    if (!watch->requests && !watch->is_set) {
        tdelete(watch, &watches->tree, compare_paths);
        watches->bytes -= encoded_size(watch->path);
        free(watch);
    }
}

watch *watches_reserve(watches *watches, const char *path)
{
    pthread_mutex_lock(&watches->mutex);
    watch *watch = find(watches, path);
    watch = watch ? watch : add(watches, path);
    if (watch) {
        watch->requests++;
    }
    pthread_mutex_unlock(&watches->mutex);
    return watch;
}

void watches_answered(watches *watches, watch *watch, bool was_set)
{
    pthread_mutex_lock(&watches->mutex);
    watch->requests--;
    watch->is_set |= was_set;
    remove_if_unused(watches, watch);
    pthread_mutex_unlock(&watches->mutex);
}

void watches_fired(watches *watches, const char *path)
{
    pthread_mutex_lock(&watches->mutex);
    watch *watch = find(watches, path);
    if (watch) {
        watch->is_set = false;
        remove_if_unused(watches, watch);
    }
    pthread_mutex_unlock(&watches->mutex);
}
