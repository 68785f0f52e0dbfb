/* etcd://, where a lock is a line of leased keys, as `etcdctl lock` has it. */
#include "stores/etcd/etcd.h"

#include "base/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#define CLOSE_PATIENCE (250 * MILLISECOND)

static void etcd_close(void *handle)
{
    etcd_store *store = handle;
    watcher_close(&store->watcher);
    session_close(&store->session, clock_now() + earlier(store->timeout, CLOSE_PATIENCE));
    etcd_client_close(&store->client);
    free(store);
}

static onelock_status etcd_open(const driver_setup *setup, void **handle, onelock_error *error)
{
    uint64_t random[2];
    if (getentropy(random, sizeof random) != 0) {
        return error_system(error, errno, "cannot get random bytes");
    }
    etcd_store *store = calloc(1, sizeof *store);
    if (!store) {
        return error_no_memory(error);
    }
    store->timeout = setup->timeout;
    store->era = 1;
    store->process.pid = setup->identity->pid;
    snprintf(store->process.host, sizeof store->process.host, "%s", setup->identity->host_name);
    snprintf(store->handle, sizeof store->handle, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    const char *prefix = url_get(setup->url, "prefix");
    snprintf(store->prefix, sizeof store->prefix, "%s", prefix ? prefix : "");
    session_init(&store->session, &store->client, setup->lease);
    watcher_init(&store->watcher, &store->client, setup);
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
    .options = settings_options,
    .open = etcd_open,
    .close = etcd_close,
    .features = etcd_features,
    .checkup = etcd_examine,
    .take = etcd_take,
    .renew = etcd_renew,
    .release = etcd_release,
    .inspect = etcd_inspect,
    .list = etcd_list,
    .break_hold = etcd_break,
    .get_record = etcd_get_record,
    .put_record = etcd_put_record,
    .forget_record = etcd_forget_record,
};
