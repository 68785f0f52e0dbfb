/* Results, and the records that stores keep them in. */
#ifndef ONELOCK_RECIPES_ONCE_RESULT_H
#define ONELOCK_RECIPES_ONCE_RESULT_H

#include "base/buffer.h"
#include "driver/driver.h"

struct onelock_result {
    buffer content;
    bool dropped;
    bool ran;
    nanos age;
};

void result_clear(onelock_result *result);

/* The letter is what stores record. */
typedef enum record_state {
    RECORD_NONE = 0,
    RECORD_RUNNING = 'r',      /* shows the fingerprint, and means nothing once the lock is free */
    RECORD_AT_MOST_ONCE = 'a', /* an at-most-once run has begun; with the lock free, its outcome is unknown */
    RECORD_UNKNOWN = 'u',      /* a later call has found that run dead */
    RECORD_DONE = 'd',
    RECORD_NOT_KEPT = 'n', /* done, but the result was too large */
    RECORD_EVERY = 'e',    /* a run with every_ms has begun, however that ended */
    RECORD_CRON = 'c'      /* a calendar schedule's history, in place of a result */
} record_state;

/* Stored as "onelock1 STATE KEEP_MS FINGERPRINT_LENGTH\n", the fingerprint and the result. The length is -1
 * for no fingerprint. */
typedef struct record {
    record_state state;
    nanos keep; /* as the caller asked */
    nanos left;
    const char *fingerprint; /* NULL for none */
    size_t fingerprint_length;
    const char *result;
    size_t size;
} record;

static inline bool record_is_done(const record *record)
{
    return record->state == RECORD_DONE || record->state == RECORD_NOT_KEPT ||
           record->state == RECORD_EVERY || record->state == RECORD_CRON;
}

/* `record` points into `stored`. */
onelock_status record_decode(const driver_record *stored, record *record, onelock_error *error);

/* The caller frees stored->bytes. */
onelock_status record_encode(const record *record, driver_record *stored, onelock_error *error);

#endif
