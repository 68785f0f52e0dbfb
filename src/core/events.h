/* The event hook. */
#ifndef ONELOCK_CORE_EVENTS_H
#define ONELOCK_CORE_EVENTS_H

#include <onelock.h>

/* Runs the hook here, if there is one and the store is open. */
void events_report(const onelock_lock *lock, onelock_event_kind kind, const onelock_error *result);

/* Takes the result of each request, and tells the hook when an outage begins. */
void events_detect_outage(onelock_store *store, const onelock_error *result);

#endif
