/* An etcd:// handle, and the driver's methods. */
#ifndef ONELOCK_STORES_ETCD_STORE_H
#define ONELOCK_STORES_ETCD_STORE_H

#include "net/listener.h"
#include "stores/etcd/lease.h"
#include "stores/etcd/txn.h"

enum {
    WATCHES_MAX = 1024
};

/* The names that the handle has waited for recently. */
typedef struct watch_list {
    listener listener;
    _Atomic uint64_t notification_count;
    atomic_bool failing; /* the watch stream has failed, and no new stream has started */

    pthread_mutex_t mutex; /* guards the rest, and is not held during I/O or a callback */
    size_t count;
    struct watch *items[WATCHES_MAX]; /* only the listener's thread removes any */
} watch_list;

typedef struct etcd_store {
    const handle_identity *identity;
    driver_callbacks *callbacks;
    nanos timeout;
    char prefix[ONELOCK_PREFIX_MAX + 1];

    /* Each has its own mutex. */
    client client;
    shared_lease lease;
    watch_list watches;

    /* Part of the key of each queue entry. The handle's claims on a name reuse one key, because reading a
     * queue also scans every key that it has had since the last compaction. A request that failed may still
     * arrive, so a failure starts a new generation. A claim keeps the generation of its first take in
     * driver_data. */
    _Atomic uint64_t generation;
} etcd_store;

/* ---- listener.c ---- */

void watches_init(watch_list *watches);
void watches_close(watch_list *watches);

/* Wakes the name's waiter when the key `ahead` is deleted. `notification_count` is the count from before the
 * queue was read. Returns how soon to poll, in case no wakeup comes. */
nanos watches_wait_for(watch_list *watches, const char *name, slice ahead, uint64_t notification_count);

/* ---- detach.c ---- */

void etcd_detach(void *store, driver_request *request, nanos deadline);
bool is_detached(const Pb__Pair *entry);

/* ---- locks.c, inspect.c, checkup.c and records.c ---- */

driver_batch_fn etcd_take, etcd_renew, etcd_release;

onelock_status etcd_inspect(void *store, const char *name, driver_sink *sink, nanos deadline,
                            onelock_error *error);
onelock_status etcd_list(void *store, const char *prefix, bool force, driver_sink *sink,
                         onelock_error *error);
onelock_status etcd_break(void *store, const char *name, bool force, bool *broken, uint64_t *token,
                          nanos deadline, onelock_error *error);

onelock_status etcd_checkup(void *store, driver_checkup *checkup, onelock_error *error);

onelock_status etcd_get_record(void *store, const char *name, bool holding, driver_record *record,
                               nanos deadline, onelock_error *error);
onelock_status etcd_put_record(void *store, const driver_request *holder, const driver_record *record,
                               nanos deadline, onelock_error *error);
onelock_status etcd_forget_record(void *store, const char *name, bool *found, nanos deadline,
                                  onelock_error *error);

#endif
