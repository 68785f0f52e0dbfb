/* The event hook. */
#ifndef ONELOCK_CORE_EVENTS_H
#define ONELOCK_CORE_EVENTS_H

#include "base/clock.h"

#include <onelock.h>

/* Runs the hook here, if there is one and the store is open. */
void events_report(const onelock_lock *lock, onelock_event_kind kind, const onelock_error *result);
void events_report_replay(onelock_store *store, const char *key, nanos began);

/* Has the hook run later, among the callbacks. The event is dropped when memory has run out. */
void events_post_failed_renewal(onelock_store *store, const char *key, uint64_t token,
                                const onelock_error *cause);

/* Takes the result of each request, and tells the hook when an outage begins or ends. */
void events_detect_outage(onelock_store *store, const onelock_error *result);

#endif
