/* What a session knows of its contenders: one place for each node that a claim may have. */
#ifndef ONELOCK_STORES_ZOOKEEPER_PLACES_H
#define ONELOCK_STORES_ZOOKEEPER_PLACES_H

#include "driver/driver.h"

#include <pthread.h>

enum {
    PLACE_BUCKETS = 1021,
    IDLE_PARENTS = 64
};

/* Added to a claim's serial for its place under the name's alias. */
#define ALIAS_BIT (UINT64_C(1) << 63)

static inline bool is_alias(uint64_t serial)
{
    return serial & ALIAS_BIT;
}

typedef struct place {
    int64_t sequence; /* this, `transaction` and `token` are 0 until the node has been seen */
    int64_t transaction;
    uint64_t token;
    bool made_parent;
    bool abandoned; /* its release failed, and the core may never try again */
} place;

typedef struct places {
    pthread_mutex_t mutex; /* guards the rest */
    size_t count;
    size_t bytes; /* of their paths, in the transaction that ends the session */
    struct place_entry *buckets[PLACE_BUCKETS];
    /* The nodes of recently released locks stay, so that taking one again is a single write. */
    struct idle_parent {
        char *name;
        bool made_here;
    } idle_parents[IDLE_PARENTS];
} places;

void places_init(places *places);

/* Forgets all, and tells `host`, unless it is NULL, that each is gone. Nothing else may use them meanwhile.
 */
void places_clear(places *places, driver_callbacks *host);

/* EXHAUSTED when out of memory, or if the session has no room for a path of that size. */
onelock_status places_add(places *places, uint64_t serial, const char *name, size_t path_size,
                          onelock_error *error);
bool places_get(places *places, uint64_t serial, place *place);
/* Does nothing if it has been removed. */
void places_update(places *places, uint64_t serial, place place);
void places_remove(places *places, uint64_t serial);
size_t places_count(places *places);

/* Gives the claim's own serial. False if there is none. */
bool places_find_abandoned(places *places, uint64_t *serial, char name[NAME_LENGTH_MAX + 1]);

bool parent_is_idle(places *places, const char *name);

/* Returns the name of an older one that was made here and is now to be deleted, for the caller to free. */
char *parent_keep_idle(places *places, const char *name, bool made_here);

#endif
