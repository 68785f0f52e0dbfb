/* etcd://, where a lock is a queue of keys with leases, in the layout of `etcdctl lock`. */
#include "stores/etcd/store.h"

#include <stdio.h>
#include <stdlib.h>

static void etcd_close(void *handle)
{
    etcd_store *store = handle;
    watches_close(&store->watches);
    shared_lease_close(&store->lease, clock_now() + earlier(store->timeout, REVOKE_TIMEOUT));
    etcd_client_close(&store->client);
    free(store);
}

static onelock_status etcd_open(const driver_setup *setup, void **handle, onelock_error *error)
{
    etcd_store *store = calloc(1, sizeof *store);
    if (!store) {
        return error_no_memory(error);
    }
    store->identity = setup->identity;
    store->callbacks = setup->callbacks;
    store->timeout = setup->timeout;
    store->generation = 1;
    const char *prefix = url_get(setup->url, "prefix");
    snprintf(store->prefix, sizeof store->prefix, "%s", prefix ? prefix : "");
    shared_lease_init(&store->lease, &store->client, setup->lease);
    watches_init(&store->watches);
    onelock_status status = etcd_client_open(&store->client, setup->url, setup->password, error);
    if (status != ONELOCK_OK) {
        etcd_close(store);
        return status;
    }
    *handle = store;
    return ONELOCK_OK;
}

static unsigned etcd_features(const void *store)
{
    (void)store;
    return ALL_FEATURES & ~(unsigned)ONELOCK_SHARES;
}

__attribute__((visibility("default"))) const driver onelock_driver = {
    .abi = DRIVER_ABI,
    .reach = REACH_NETWORK,
    .options = etcd_options,
    .open = etcd_open,
    .close = etcd_close,
    .features = etcd_features,
    .checkup = etcd_checkup,
    .take = etcd_take,
    .renew = etcd_renew,
    .release = etcd_release,
    .detach = etcd_detach,
    .inspect = etcd_inspect,
    .list = etcd_list,
    .break_hold = etcd_break,
    .get_record = etcd_get_record,
    .put_record = etcd_put_record,
    .forget_record = etcd_forget_record,
};
