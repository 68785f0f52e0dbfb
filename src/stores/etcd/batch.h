/* Carrying out the core's requests in passes. Each pass is one transaction, with a step for each request
 * that has no result yet. */
#ifndef ONELOCK_STORES_ETCD_BATCH_H
#define ONELOCK_STORES_ETCD_BATCH_H

#include "stores/etcd/etcd.h"

typedef struct attempt {
    etcd_store *store;
    driver_request *request;
    etcd_key place;
    lease lease;    /* for this pass, if the procedure needs one; else the procedure's own */
    uint64_t news;  /* the watcher's count from before this pass */
    bool done;      /* the request has its result */
    uint64_t term;  /* of the reply to this pass */
    bool confirmed; /* the reply to this pass bears out its lease */
    step step;
    errand *errand;
    lease *refreshed; /* shared by the batch, for a procedure that refreshes leases itself */

    /* Room for what a step points at. */
    etcd_key tombstone;
    key_span span;
    char value[HOLDER_SIZE];
} attempt;

typedef struct procedure {
    bool needs_lease;
    bool urgent;
    /* Fills in the next step, which starts as zeros. `last` is the one before, or NULL for a fresh start. */
    void (*plan)(attempt *attempt, const step *last);
    /* Looks at the step's reply, and calls attempt_end if that settles it. */
    void (*judge)(attempt *attempt);
    /* Optional: runs in its place if the cluster is past its quota. */
    const struct procedure *when_full;
} procedure;

void attempt_end(attempt *attempt, onelock_status status);

void batch_run(etcd_store *store, const procedure *procedure, driver_request *requests, size_t count,
               nanos deadline);

#endif
