/* Reads and writes a key's run-once record, through the driver. The caller has a reference to the store. */
#ifndef ONELOCK_CORE_RECORDS_H
#define ONELOCK_CORE_RECORDS_H

#include "core/arguments.h"
#include "driver/driver.h"

typedef struct retry_limits {
    nanos until;    /* a request that finds the store unavailable is retried until then, and at least once */
    nanos deadline; /* nothing lasts past this */
    const onelock_canceller *canceller; /* ends the retries; may be NULL */
    bool one_try;
} retry_limits;

#define RECORD_KEEP_MAX (DURATION_MAX_MS * MILLISECOND)

/* One timeout, in which a request is retried once. */
retry_limits one_retry(const onelock_store *store);

/* `lock` is the caller's hold of the key, or NULL. The caller frees record->bytes. */
onelock_status record_get(onelock_store *store, const char *key, const onelock_lock *lock,
                          driver_record *record, retry_limits limits, onelock_error *error);

/* Writes the record of the lock's first key. ONELOCK_LOST, with nothing changed, if that is no longer
 * held. */
onelock_status record_put(const onelock_lock *lock, const driver_record *record, retry_limits limits,
                          onelock_error *error);

onelock_status record_forget(onelock_store *store, const char *key, bool *found, onelock_error *error);

/* The time at the server that has the key's record. */
onelock_status store_read_clock(onelock_store *store, const char *key, int64_t *unix_ms,
                                onelock_error *error);

#endif
