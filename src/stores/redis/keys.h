/* The Redis keys of a lock's name. */
#ifndef ONELOCK_STORES_REDIS_KEYS_H
#define ONELOCK_STORES_REDIS_KEYS_H

#include "driver/driver.h"

enum {
    REDIS_KEY_SIZE = 2 * NAME_LENGTH_MAX + 64,
    CLUSTER_SLOTS = 16384
};

/* They are all in one cluster slot, and no two names have a key in common. */
typedef struct redis_keys {
    char lock[REDIS_KEY_SIZE];
    char queue[REDIS_KEY_SIZE];
    char places[REDIS_KEY_SIZE];
    char ended[REDIS_KEY_SIZE];
    char result[REDIS_KEY_SIZE];
} redis_keys;

void keys_of(const char *name, redis_keys *keys);

unsigned slot_of_name(const char *name);

/* How much of a key is the name that it is the lock of; 0 if it is no name's lock. */
size_t name_length_in(const char *key, size_t length);

#endif
