/* A key's run-once record, through its store's driver. An outage is ridden out until `until`, with at least
 * one try, and none of it lasts past `deadline`. The caller keeps the store's memory pinned. */
#ifndef ONELOCK_CORE_RECORDS_H
#define ONELOCK_CORE_RECORDS_H

#include "stores/driver.h"

typedef struct patience {
    nanos until;
    nanos deadline;
    const onelock_canceller *canceller; /* ends the retries; may be NULL */
    bool one_try;
} patience;

/* `lock` is the caller's hold of the key, or NULL. The caller frees record->bytes. */
onelock_status record_get(onelock_store *store, const char *key, const onelock_lock *lock,
                          driver_record *record, patience patience, onelock_error *error);

/* Of the lock's first key. ONELOCK_LOST, with nothing changed, if that is no longer held. */
onelock_status record_put(const onelock_lock *lock, const driver_record *record, patience patience,
                          onelock_error *error);

onelock_status record_forget(onelock_store *store, const char *key, bool *found, onelock_error *error);

#endif
