/* Calling the file driver directly, on a clock that the test moves. */
#ifndef ONELOCK_TESTS_PROPERTIES_FILE_CALLS_H
#define ONELOCK_TESTS_PROPERTIES_FILE_CALLS_H

#include "harness/check.h"
#include "harness/random.h"
#include "stores/file/entry_count.h"
#include "stores/file/store.h"

#define LEASE DAY

enum {
    HANDLES = 4,
    PERMITS = 24
};

static const hold_mode exclusive = {HOLD_EXCLUSIVE, 0};
static const hold_mode shared = {HOLD_SHARED, 0};
static const hold_mode permit = {HOLD_PERMIT, PERMITS};

extern _Atomic nanos test_time;
extern _Thread_local random_state *yields; /* if it is set, the thread sometimes yields inside the driver */

file_store *open_handle(const char *directory);
driver_request request_for(const char *key, hold_mode mode);
onelock_status call(driver_batch_fn *run, file_store *store, driver_request *request);
queue queue_for(file_store *store, const char *key);

/* What version 0.1.0 does. */
uint64_t draw_old_ticket(file_store *store);
file_store *open_old_handle(const char *directory);
/* The entry has no ticket yet. */
slot *publish_old_entry(file_store *store, const driver_request *request);
void remove_old_entry(slot *slot);

#endif
