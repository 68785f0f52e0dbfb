/* Running a batch of takes, renewals or releases in passes. Each pass is one transaction, with a step for
 * each request that has no result yet. */
#ifndef ONELOCK_STORES_ETCD_BATCH_H
#define ONELOCK_STORES_ETCD_BATCH_H

#include "stores/etcd/store.h"

typedef struct batch_item {
    driver_request *request;
    etcd_key entry; /* the key of the claim's queue entry */
    bool done;      /* the request has its result */
    step step;
    lease retired_lease; /* for a renewal on a full cluster: the lease that was kept alive for it */

    /* Memory that the step points at. */
    etcd_key tombstone;
    key_range range;
    char value[ENTRY_VALUE_SIZE];
} batch_item;

typedef struct batch batch;

typedef struct operation {
    bool needs_lease;
    bool urgent;
    /* Fills in the item's step, which starts as zeros. `previous` is NULL in the first pass. */
    void (*build_step)(const batch *batch, batch_item *item, const step *previous);
    /* Reads the reply to the step. True if the request now has its result; false if it needs another
     * pass. */
    bool (*read_reply)(batch *batch, batch_item *item);
    /* Optional: runs instead if the cluster is past its quota. */
    const struct operation *when_full;
} operation;

struct batch {
    etcd_store *store;
    const operation *operation;
    batch_item *items;
    size_t count;
    nanos began;
    rpc_context context;
    lease retired_lease; /* the last retired lease that was kept alive; several items may have it */

    /* The latest pass. */
    lease lease;                 /* the shared lease, if the operation needs it */
    uint64_t notification_count; /* from before the request */
    size_t step_count;
    Pb__TxnReply *reply;
    bool lease_confirmed; /* see shared_lease_confirm */
};

void batch_run(etcd_store *store, const operation *operation, driver_request *requests, size_t count,
               nanos deadline);

#endif
