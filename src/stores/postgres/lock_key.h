/* From a lock's name to its advisory key. This is a stored format: every client must come to the same one. */
#ifndef ONELOCK_STORES_POSTGRES_LOCK_KEY_H
#define ONELOCK_STORES_POSTGRES_LOCK_KEY_H

#include <stdint.h>

/* The first eight bytes of the name's SHA-256, as a signed big-endian number, for pg_advisory_lock(bigint).
 */
int64_t lock_key_of(const char *name);

#endif
