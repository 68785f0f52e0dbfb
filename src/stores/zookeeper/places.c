#include "stores/zookeeper/places.h"

#include "base/error.h"
#include "stores/zookeeper/nodes.h"
#include "stores/zookeeper/sizes.h"

#include <stdlib.h>

typedef struct place_entry {
    struct place_entry *next;
    uint64_t serial;
    size_t path_size;
    place place;
    char name[];
} place_entry;

void places_init(places *places)
{
    memset(places, 0, sizeof *places);
    pthread_mutex_init(&places->mutex, NULL);
}

void places_clear(places *places, driver_callbacks *host)
{
    for (size_t i = 0; i < PLACE_BUCKETS; i++) {
        while (places->buckets[i]) {
            place_entry *entry = places->buckets[i];
            places->buckets[i] = entry->next;
            if (host && !is_alias(entry->serial)) {
                host->drop(host, entry->name, strlen(entry->name), entry->serial);
            }
            free(entry);
        }
    }
    places->count = places->bytes = 0;
    for (size_t i = 0; i < IDLE_PARENTS; i++) {
        free(places->idle_parents[i].name);
        places->idle_parents[i] = (struct idle_parent){0};
    }
}

/* Locks the mutex, and gives the pointer to the entry, or the NULL at the end of its bucket. */
static place_entry **lock_and_find(places *places, uint64_t serial)
{
    pthread_mutex_lock(&places->mutex);
    place_entry **link = &places->buckets[serial % PLACE_BUCKETS];
    while (*link && (*link)->serial != serial) {
        link = &(*link)->next;
    }
    return link;
}

onelock_status places_add(places *places, uint64_t serial, const char *name, size_t path_size,
                          onelock_error *error)
{
    size_t size = strlen(name) + 1;
    place_entry *entry = calloc(1, sizeof *entry + size);
    if (!entry) {
        return error_no_memory(error);
    }
    entry->serial = serial;
    entry->path_size = path_size;
    memcpy(entry->name, name, size);
    place_entry **link = lock_and_find(places, serial);
    size_t count = places->count;
    bool fits = places->bytes + path_size <= EPHEMERAL_BYTES_MAX;
    if (fits) {
        entry->next = *link;
        *link = entry;
        places->count++;
        places->bytes += path_size;
    }
    pthread_mutex_unlock(&places->mutex);
    if (!fits) {
        free(entry);
        return error_set(
            error, ONELOCK_EXHAUSTED,
            "this handle's %zu holds and waits have reached the limit of %d bytes of paths, past "
            "which ZooKeeper could not end their session: use shorter keys, or more handles",
            count, EPHEMERAL_BYTES_MAX);
    }
    return ONELOCK_OK;
}

bool places_get(places *places, uint64_t serial, place *place)
{
    const place_entry *entry = *lock_and_find(places, serial);
    *place = entry ? entry->place : (struct place){0};
    pthread_mutex_unlock(&places->mutex);
    return entry;
}

void places_update(places *places, uint64_t serial, place place)
{
    place_entry *entry = *lock_and_find(places, serial);
    if (entry) {
        entry->place = place;
    }
    pthread_mutex_unlock(&places->mutex);
}

void places_remove(places *places, uint64_t serial)
{
    place_entry **link = lock_and_find(places, serial);
    place_entry *entry = *link;
    if (entry) {
        *link = entry->next;
        places->count--;
        places->bytes -= entry->path_size;
    }
    pthread_mutex_unlock(&places->mutex);
    free(entry);
}

size_t places_count(places *places)
{
    pthread_mutex_lock(&places->mutex);
    size_t count = places->count;
    pthread_mutex_unlock(&places->mutex);
    return count;
}

bool places_find_abandoned(places *places, uint64_t *serial, char name[NAME_LENGTH_MAX + 1])
{
    pthread_mutex_lock(&places->mutex);
    const place_entry *entry = NULL;
    for (size_t i = 0; i < PLACE_BUCKETS && !entry; i++) {
        for (entry = places->buckets[i]; entry && !entry->place.abandoned;) {
            entry = entry->next;
        }
    }
    if (entry) {
        *serial = entry->serial & ~ALIAS_BIT;
        stpcpy(name, entry->name);
    }
    pthread_mutex_unlock(&places->mutex);
    return entry;
}

static struct idle_parent *lock_slot(places *places, const char *name, bool *has_name)
{
    struct idle_parent *slot = &places->idle_parents[result_bucket_of(name) % IDLE_PARENTS];
    pthread_mutex_lock(&places->mutex);
    *has_name = slot->name && strcmp(slot->name, name) == 0;
    return slot;
}

bool parent_is_idle(places *places, const char *name)
{
    bool has_name;
    lock_slot(places, name, &has_name);
    pthread_mutex_unlock(&places->mutex);
    return has_name;
}

char *parent_keep_idle(places *places, const char *name, bool made_here)
{
    bool has_name;
    struct idle_parent *slot = lock_slot(places, name, &has_name);
    struct idle_parent older = {0};
    if (has_name) {
        slot->made_here |= made_here;
    } else {
        /* Without memory for the name, the node is left to the server's reaper. */
        older = *slot;
        *slot = (struct idle_parent){strdup(name), made_here};
    }
    pthread_mutex_unlock(&places->mutex);
    if (!older.made_here) {
        free(older.name);
        return NULL;
    }
    return older.name;
}
