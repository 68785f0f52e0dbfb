/* redis://, where a lock is a hash at the key itself, as in Redisson. */
#include "stores/redis/store.h"

#include <stdlib.h>

static void redis_close(void *handle)
{
    redis_store *store = handle;
    topology_close(&store->topology);
    settings_free(&store->settings);
    free(store);
}

static onelock_status redis_open(const driver_setup *setup, void **handle, onelock_error *error)
{
    redis_store *store = calloc(1, sizeof *store);
    if (!store) {
        return error_no_memory(error);
    }
    write_number(store->lease_ms, setup->lease / MILLISECOND);
    const char *prefix = url_get(setup->url, "prefix");
    snprintf(store->unused_key, sizeof store->unused_key, "%s%s", prefix ? prefix : "", setup->identity->id);
    onelock_status status = settings_read(&store->settings, setup, error);
    if (status == ONELOCK_OK) {
        status = topology_open(&store->topology, &store->settings, setup->url, error);
    }
    if (status != ONELOCK_OK) {
        redis_close(store);
        return status;
    }
    *handle = store;
    return ONELOCK_OK;
}

/* With several servers, the subscribers' own threads read. */
static subscriber *only_subscriber(redis_store *store)
{
    return store->settings.deployment == ONE_SERVER ? &store->topology.owners[0]->subscriber : NULL;
}

static bool redis_read_notifications(void *store, const atomic_bool *stop, nanos deadline)
{
    subscriber *subscriber = only_subscriber(store);
    return subscriber && subscriber_read(subscriber, stop, deadline);
}

static void redis_interrupt_reader(void *store)
{
    subscriber *subscriber = only_subscriber(store);
    if (subscriber) {
        listener_wake(&subscriber->listener);
    }
}

__attribute__((visibility("default"))) const driver onelock_driver = {
    .abi = DRIVER_ABI,
    .reach = REACH_NETWORK,
    .reports_token_limit = true,
    .options = (const char *const[]){"db", "replicas", "sentinel_username", "sentinel_password",
                                     "sentinel_password_file", TLS_OPTIONS, NULL},
    .open = redis_open,
    .close = redis_close,
    .features = has_all_features,
    .checkup = redis_checkup,
    .take = redis_take,
    .renew = redis_renew,
    .release = redis_release,
    .detach = redis_detach,
    .inspect = redis_inspect,
    .list = redis_list,
    .break_hold = redis_break,
    .get_record = redis_get_record,
    .put_record = redis_put_record,
    .forget_record = redis_forget_record,
    .read_clock = redis_read_clock,
    .read_notifications = redis_read_notifications,
    .interrupt_reader = redis_interrupt_reader,
};
