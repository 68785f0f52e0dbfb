/* Taking a lock's keys, all or none, in steps that either a blocked thread or a series of tasks can run. */
#ifndef ONELOCK_CORE_ACQUISITION_H
#define ONELOCK_CORE_ACQUISITION_H

#include "core/lock.h"

typedef struct acquisition {
    onelock_lock *lock;
    const char *const *keys;
    uint16_t *order;   /* indexes of the keys, sorted by their bytes; NULL for one key */
    size_t begun;      /* how many keys, in that order, have been asked for and not released */
    bool rolling_back; /* releasing them, and then ending with `result` or starting again */
    acquire_params params;
    nanos min_hold;
    nanos max_hold;
    nanos give_up;
    onelock_error result;
    waiter waiter;
} acquisition;

/* With `resume`, the strings in `options` must last until the end; the keys are copied. */
onelock_status acquisition_begin(acquisition *acquisition, onelock_store *store, const char *const *keys,
                                 size_t count, const onelock_options *options, resume_fn *resume,
                                 onelock_error *error);

/* True when `result` is set. Otherwise the call is resumed later, and must then call this again. */
bool acquisition_continue(acquisition *acquisition);

/* Reports the outcome to the event hook. Returns the lock, or NULL after a failure. */
onelock_lock *acquisition_end(acquisition *acquisition);

#endif
