/* A lock's advisory key. This is a stored format: every client must compute the same key. */
#ifndef ONELOCK_STORES_POSTGRES_LAYOUT_H
#define ONELOCK_STORES_POSTGRES_LAYOUT_H

#include <stdint.h>

/* The first eight bytes of the name's SHA-256, as a signed big-endian number. */
int64_t lock_key_of(const char *name);

#endif
