/* Steps: reads, and conditional writes, of which one transaction carries several. */
#ifndef ONELOCK_STORES_ETCD_TXN_H
#define ONELOCK_STORES_ETCD_TXN_H

#include "stores/etcd/client.h"
#include "stores/etcd/layout.h"

enum {
    /* With the steps' own operations, under the 128 that etcd allows by default. */
    STEPS_MAX = 64,
    STEP_COMPARES_MAX = 3
};

/* Writes, if all of its conditions hold, and then reads in either case. It points into itself and at the
 * slices that it is given, so none of them may move. Start from zeros. */
typedef struct step {
    Pb__Compare compares[STEP_COMPARES_MAX];
    size_t compare_count;
    Pb__Put put;
    Pb__Delete remove;
    Pb__Range range;

    /* Set by txn_run. */
    bool succeeded;
    const Pb__RangeReply *found; /* if it reads */

    Pb__Compare *compare_list[STEP_COMPARES_MAX];
    Pb__Op ops[3];
    Pb__Op *op_list[3];
    Pb__Txn txn;
    Pb__Op whole;
    Pb__Put probe_put;
    Pb__Delete probe_delete;
    Pb__Op probe;
} step;

/* A revision of 0 means that the key is missing. */
void step_if_created_at(step *step, slice key, int64_t revision);
void step_if_unchanged(step *step, const Pb__Pair *pair);
void step_if_empty(step *step, const key_span *span);

void step_put(step *step, slice key, slice value, int64_t lease);
void step_delete(step *step, slice key);
void step_read(step *step, slice key);
void step_read_span(step *step, const key_span *span);

/* How many steps a transaction may have. etcd does not tell its limits, so they are found by trial. */
size_t txn_steps_max(const client *client);
/* After a transaction of `count` steps has failed. True if it was too large, and the limit is now lower. */
bool txn_lower_steps_max(client *client, size_t count, const errand *errand);

/* The reply, which the steps then point into, for reply_free; or NULL. */
Pb__TxnReply *txn_run(client *client, step *const *steps, size_t count, errand *errand);

#endif
