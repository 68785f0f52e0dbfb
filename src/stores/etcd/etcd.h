/* An etcd:// handle, and the driver's methods. */
#ifndef ONELOCK_STORES_ETCD_ETCD_H
#define ONELOCK_STORES_ETCD_ETCD_H

#include "stores/etcd/lease.h"
#include "stores/etcd/txn.h"
#include "stores/etcd/watcher.h"

typedef struct etcd_store {
    client client;
    session session;
    watcher watcher;
    nanos timeout;
    /* Claims on a name take turns with one key, because a read of a line also walks every key that it has had
     * since the last compaction. A request that fails may yet arrive, so it begins a new era, with new keys.
     * A claim keeps the era of its first take as its note. */
    _Atomic uint64_t era;
    char handle[HANDLE_LENGTH + 1]; /* random, in hex */
    char prefix[ONELOCK_PREFIX_MAX + 1];
    holder process; /* its host and pid */
} etcd_store;

driver_batch_fn etcd_take;
driver_batch_fn etcd_renew;
driver_batch_fn etcd_release;

onelock_status etcd_examine(void *store, driver_checkup *checkup, onelock_error *error);

onelock_status etcd_inspect(void *store, const char *name, driver_sink *sink, nanos deadline,
                            onelock_error *error);
onelock_status etcd_list(void *store, const char *prefix, bool force, driver_sink *sink,
                         onelock_error *error);
onelock_status etcd_break(void *store, const char *name, bool force, bool *broken, uint64_t *token,
                          nanos deadline, onelock_error *error);

onelock_status etcd_get_record(void *store, const char *name, bool holding, driver_record *record,
                               nanos deadline, onelock_error *error);
onelock_status etcd_put_record(void *store, const driver_request *holder, const driver_record *record,
                               nanos deadline, onelock_error *error);
onelock_status etcd_forget_record(void *store, const char *name, bool *found, nanos deadline,
                                  onelock_error *error);

#endif
