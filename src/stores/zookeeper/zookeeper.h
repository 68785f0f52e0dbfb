/* What the driver's methods share. */
#ifndef ONELOCK_STORES_ZOOKEEPER_ZOOKEEPER_H
#define ONELOCK_STORES_ZOOKEEPER_ZOOKEEPER_H

#include "stores/zookeeper/trip.h"

/* How often a call starts over because others have changed the nodes under it. */
enum {
    ROUNDS_MAX = 64
};

typedef struct node_path {
    char text[PATH_SIZE];
} node_path;

/* ---- zookeeper.c ---- */

node_path lock_path(const zookeeper_store *store, const char *name, bool alias);
node_path child_path(const zookeeper_store *store, const char *name, bool alias, cursor child);
/* `serial` is a place's. With a negative `sequence`, the path to create. */
node_path own_path(const zookeeper_store *store, const char *name, uint64_t serial, int64_t sequence);

/* The lock's children, with the place's own among them. */
lineup own_lineup(const zookeeper_store *store, uint64_t serial, const answer *children);

/* Creates the node and those above it, to stay. Returns the answer about the last. */
const answer *ask_create_all(round_trip *trip, const char *path);

/* ---- request_size.c ---- */

typedef enum size_verdict {
    SIZE_ACCEPTED,
    SIZE_REFUSED,
    SIZE_UNKNOWN
} size_verdict;

/* Sends a read of that size. A refusal costs the session its connection for a moment. */
size_verdict try_request_size(zookeeper_store *store, size_t size, nanos deadline);

/* ---- take.c, holds.c ---- */

driver_batch_fn zookeeper_take, zookeeper_renew, zookeeper_release;

void release_abandoned(zookeeper_store *store);

/* ---- look.c, examine.c ---- */

onelock_status zookeeper_inspect(void *store, const char *name, driver_sink *sink, nanos deadline,
                                 onelock_error *error);
onelock_status zookeeper_list(void *store, const char *prefix, bool force, driver_sink *sink,
                              onelock_error *error);
onelock_status zookeeper_break(void *store, const char *name, bool force, bool *broken, uint64_t *token,
                               nanos deadline, onelock_error *error);
onelock_status zookeeper_examine(void *store, driver_checkup *checkup, onelock_error *error);

/* ---- records.c ---- */

onelock_status zookeeper_get_record(void *store, const char *name, bool holding, driver_record *record,
                                    nanos deadline, onelock_error *error);
onelock_status zookeeper_put_record(void *store, const driver_request *holder, const driver_record *record,
                                    nanos deadline, onelock_error *error);
onelock_status zookeeper_forget_record(void *store, const char *name, bool *found, nanos deadline,
                                       onelock_error *error);

#endif
