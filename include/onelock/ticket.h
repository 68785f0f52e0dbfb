/* Holds that outlive a process. A ticket is a word that names one hold, so that a later process can extend or
 * release that hold and no other. It needs a store with ONELOCK_TICKETS.
 *
 * Hazard: nothing renews the hold, and nothing tells you when it ends. Choose a time that covers the work,
 * and check the result of the release. */
#ifndef ONELOCK_TICKET_H
#define ONELOCK_TICKET_H

#include <onelock.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ONELOCK_UNSUPPORTED, with the way out, if the store has no tickets. Call it before you wait for a key. */
onelock_status onelock_tickets_check(const onelock_store *store, onelock_error *error);

/* Frees `lock`, whatever it returns. Its keys stay held, with the same tokens, for `for_ms` from now: 1 ms to
 * 3650 days, in place of any min_hold_ms. *ticket has only letters, digits and underscores; free it with
 * free(). After a failure it is NULL and the keys are released, but if the store did not answer they may stay
 * held for that time. ONELOCK_INVALID: the owner has entered the hold through another lock too. */
onelock_status onelock_detach(onelock_lock *lock, int64_t for_ms, char **ticket, onelock_error *error);

/* Makes the hold end `for_ms` from now, even if that is sooner. After ONELOCK_UNAVAILABLE, either time may
 * apply; on Redis and SQL, the delayed request may even apply after a later extension. ONELOCK_LOST: the hold
 * of one of the keys has ended. The timeout bounds the request for each key. */
onelock_status onelock_ticket_extend(onelock_store *store, const char *ticket, int64_t for_ms,
                                     onelock_error *error);

/* Frees the keys that the ticket still holds. ONELOCK_LOST: the hold of one of them had ended. */
onelock_status onelock_ticket_release(onelock_store *store, const char *ticket, onelock_error *error);

#ifdef __cplusplus
}
#endif

#endif
