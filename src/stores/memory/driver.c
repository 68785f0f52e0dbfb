/* memory://, where the core's queue of claims is the lock. This driver stores only run-once records. */
#include "driver/driver.h"
#include "base/error.h"
#include "base/thread.h"
#include "base/timer_heap.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef struct stored_record {
    const char *name; /* first, so that a pointer to a name can be the search key */
    timer expiry;
    size_t size;
    char bytes[];
} stored_record;

typedef struct memory_store {
    pthread_mutex_t mutex; /* guards the rest */
    void *tree;
    timer_heap expiries;
} memory_store;

static onelock_status memory_open(const driver_setup *setup, void **handle, onelock_error *error)
{
    const url *url = setup->url;
    if (url->host_count > 0 || url->user || (url->path[0] && url->path[1])) {
        return error_set(error, ONELOCK_INVALID,
                         "memory:// takes no host or path: each handle is a store of its own");
    }
    memory_store *store = *handle = malloc(sizeof *store);
    if (!store) {
        return error_no_memory(error);
    }
    *store = (memory_store){.mutex = PTHREAD_MUTEX_INITIALIZER};
    return ONELOCK_OK;
}

static void memory_close(void *handle)
{
    memory_store *store = handle;
    tdestroy(store->tree, free);
    free(store);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void discard(memory_store *store, stored_record *record)
{
    timer_heap_set(&store->expiries, &record->expiry, NEVER);
    tdelete(record, &store->tree, compare_names);
    free(record);
}

/* Also removes the expired records. The caller unlocks the mutex. */
static stored_record *lock_and_find(memory_store *store, const char *name, nanos now)
{
    pthread_mutex_lock(&store->mutex);
    while (store->expiries.first && store->expiries.first->due <= now) {
        discard(store, CONTAINER_OF(store->expiries.first, stored_record, expiry));
    }
    stored_record **node = tfind(&name, &store->tree, compare_names);
    return node ? *node : NULL;
}

static onelock_status memory_get_record(void *handle, const char *name, bool holding, driver_record *record,
                                        nanos deadline, onelock_error *error)
{
    (void)holding;
    (void)deadline;
    memory_store *store = handle;
    nanos now = clock_now();
    const stored_record *found = lock_and_find(store, name, now);
    char *bytes = found ? malloc(found->size + 1) : NULL;
    if (bytes) {
        *record = (driver_record){memcpy(bytes, found->bytes, found->size), found->size,
                                  .keep = found->expiry.due - now};
    }
    pthread_mutex_unlock(&store->mutex);
    return found && !bytes ? error_no_memory(error) : ONELOCK_OK;
}

/* The core has checked that `holder` holds the name, and keeps the hold from ending during this call. */
static onelock_status memory_put_record(void *handle, const driver_request *holder,
                                        const driver_record *record, nanos deadline, onelock_error *error)
{
    (void)deadline;
    memory_store *store = handle;
    stored_record *made =
        record->bytes ? malloc(sizeof *made + record->size + holder->name_length + 1) : NULL;
    if (made) {
        *made = (stored_record){made->bytes + record->size, {.due = NEVER}, record->size};
        stpcpy(mempcpy(made->bytes, record->bytes, record->size), holder->name);
    } else if (record->bytes) {
        return error_no_memory(error);
    }
    nanos now = clock_now();
    stored_record *old = lock_and_find(store, holder->name, now);
    if (old) {
        discard(store, old);
    }
    bool added = made && tsearch(made, &store->tree, compare_names);
    if (added) {
        timer_heap_set(&store->expiries, &made->expiry, now + record->keep);
    } else {
        free(made);
    }
    pthread_mutex_unlock(&store->mutex);
    return added || !record->bytes ? ONELOCK_OK : error_no_memory(error);
}

static onelock_status memory_forget_record(void *handle, const char *name, bool *found, nanos deadline,
                                           onelock_error *error)
{
    (void)deadline;
    (void)error;
    memory_store *store = handle;
    stored_record *old = lock_and_find(store, name, clock_now());
    *found = old;
    if (old) {
        discard(store, old);
    }
    pthread_mutex_unlock(&store->mutex);
    return ONELOCK_OK;
}

const driver memory_driver = {
    .abi = DRIVER_ABI,
    .reach = REACH_HANDLE,
    .options = (const char *const[]){NULL},
    .open = memory_open,
    .close = memory_close,
    .features = has_all_features,
    .get_record = memory_get_record,
    .put_record = memory_put_record,
    .forget_record = memory_forget_record,
};
