/* memcached://, where a lock is an item that was added with an expiry. */
#include "base/error.h"
#include "stores/memcached/store.h"

#include <stdlib.h>

static void memcached_close(void *handle)
{
    memcached_store *store = handle;
    pool_close(&store->pool);
    settings_free(&store->settings);
    free(store);
}

static onelock_status memcached_open(const driver_setup *setup, void **handle, onelock_error *error)
{
    memcached_store *store = malloc(sizeof *store);
    if (!store) {
        return error_no_memory(error);
    }
    *store =
        (memcached_store){setup->identity, setup->lease, setup->timeout, .mutex = PTHREAD_MUTEX_INITIALIZER};
    pool_init(&store->pool, &memcached_pool_config, store);
    onelock_status status = settings_read(&store->settings, setup, error);
    if (status != ONELOCK_OK) {
        memcached_close(store);
        return status;
    }
    *handle = store;
    return ONELOCK_OK;
}

static unsigned memcached_features(const void *store)
{
    (void)store;
    return ONELOCK_DESCRIBES | ONELOCK_TICKETS;
}

static onelock_status memcached_list(void *store, const char *prefix, bool force, driver_sink *sink,
                                     onelock_error *error)
{
    (void)store, (void)prefix, (void)force, (void)sink;
    return error_set(error, ONELOCK_UNSUPPORTED, "memcached cannot list its locks: ask about one key");
}

__attribute__((visibility("default"))) const driver onelock_driver = {
    .abi = DRIVER_ABI,
    .reach = REACH_NETWORK,
    .options = (const char *const[]){TLS_OPTIONS, NULL},
    .open = memcached_open,
    .close = memcached_close,
    .features = memcached_features,
    .checkup = memcached_checkup,
    .take = memcached_take,
    .renew = memcached_renew,
    .release = memcached_release,
    .detach = memcached_detach,
    .inspect = memcached_inspect,
    .list = memcached_list,
    .break_hold = memcached_break,
    .get_record = memcached_get_record,
    .put_record = memcached_put_record,
    .forget_record = memcached_forget_record,
    .read_clock = memcached_read_clock,
};
