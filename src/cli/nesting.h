/* What a onelock tells the onelocks that its command starts, through the environment. */
#ifndef ONELOCK_CLI_NESTING_H
#define ONELOCK_CLI_NESTING_H

#include "options.h"

/* These two set variables for the command; the second in the command's own process. False, with errno, on
 * failure. */
bool export_store(const options *options, const onelock_store *store);
bool export_holds(const options *options, const onelock_store *store, const onelock_lock *lock);

/* Warns if a parent was given --store, and this process has opened another store without being given one. */
void warn_of_other_store(const options *options, const onelock_store *store);

/* Whether a parent holds the key in a way that this process may enter. Asks the store if it may. */
bool can_enter(const options *options, onelock_store *store, const char *key, uint64_t *token);

/* Warns if this process is about to wait for a key that a parent holds, and so for itself. */
void warn_of_deadlock(const options *options, const onelock_store *store);

#endif
