#include "stores/zookeeper/entries.h"

#include <stdlib.h>

typedef struct table_item {
    struct table_item *next;
    size_t path_size;
    queue_entry entry; /* its `name` is not used, because it points into a request */
    char name[];
} table_item;

void entries_clear(entry_table *table, driver_callbacks *callbacks)
{
    for (size_t i = 0; i < ENTRY_BUCKETS; i++) {
        while (table->buckets[i]) {
            table_item *item = table->buckets[i];
            table->buckets[i] = item->next;
            if (callbacks && !item->entry.is_alias) {
                callbacks->drop(callbacks, item->name, strlen(item->name), item->entry.serial);
            }
            free(item);
        }
    }
    table->count = table->bytes = 0;
    for (size_t i = 0; i < IDLE_PARENTS; i++) {
        free(table->idle_parents[i].name);
        table->idle_parents[i] = (struct idle_parent){0};
    }
}

/* Locks the mutex. Returns the pointer to the entry's item, or to the NULL at the end of its bucket. */
static table_item **lock_and_find(entry_table *table, const queue_entry *entry)
{
    pthread_mutex_lock(&table->mutex);
    table_item **link = &table->buckets[entry->serial % ENTRY_BUCKETS];
    while (*link && ((*link)->entry.serial != entry->serial || (*link)->entry.is_alias != entry->is_alias)) {
        link = &(*link)->next;
    }
    return link;
}

onelock_status entries_add(entry_table *table, const queue_entry *entry, size_t path_size,
                           onelock_error *error)
{
    table_item *item = malloc(sizeof *item + strlen(entry->name) + 1);
    if (!item) {
        return error_no_memory(error);
    }
    *item = (table_item){.path_size = path_size, .entry = *entry};
    stpcpy(item->name, entry->name);
    table_item **link = lock_and_find(table, entry);
    bool fits = table->bytes + path_size <= EPHEMERAL_BYTES_MAX;
    if (fits) {
        item->next = *link;
        *link = item;
        table->count++;
        table->bytes += path_size;
    }
    pthread_mutex_unlock(&table->mutex);
    if (!fits) {
        free(item);
        return error_set(
            error, ONELOCK_EXHAUSTED,
            "this handle's %zu holds and waits have reached the limit of %d bytes of paths, past "
            "which ZooKeeper could not end their session: use shorter keys, or more handles",
            (size_t)table->count, EPHEMERAL_BYTES_MAX);
    }
    return ONELOCK_OK;
}

bool entries_get(entry_table *table, const driver_request *request, bool is_alias, queue_entry *entry)
{
    *entry = (queue_entry){.serial = request->serial, .is_alias = is_alias};
    const table_item *item = *lock_and_find(table, entry);
    *entry = item ? item->entry : *entry;
    pthread_mutex_unlock(&table->mutex);
    entry->name = request->name;
    return item;
}

void entries_update(entry_table *table, const queue_entry *entry)
{
    table_item *item = *lock_and_find(table, entry);
    if (item) {
        item->entry = *entry;
    }
    pthread_mutex_unlock(&table->mutex);
}

void entries_remove(entry_table *table, const queue_entry *entry)
{
    table_item **link = lock_and_find(table, entry);
    table_item *item = *link;
    if (item) {
        *link = item->next;
        table->count--;
        table->bytes -= item->path_size;
    }
    pthread_mutex_unlock(&table->mutex);
    free(item);
}

bool entries_find_failed_release(entry_table *table, uint64_t *serial, char name[NAME_LENGTH_MAX + 1])
{
    pthread_mutex_lock(&table->mutex);
    const table_item *item = NULL;
    for (size_t i = 0; i < ENTRY_BUCKETS && !item; i++) {
        for (item = table->buckets[i]; item && !item->entry.release_failed;) {
            item = item->next;
        }
    }
    if (item) {
        *serial = item->entry.serial;
        stpcpy(name, item->name);
    }
    pthread_mutex_unlock(&table->mutex);
    return item;
}

bool parent_is_idle(entry_table *table, const char *name)
{
    const struct idle_parent *slot = &table->idle_parents[record_bucket_of(name) % IDLE_PARENTS];
    pthread_mutex_lock(&table->mutex);
    bool is_idle = slot->name && strcmp(slot->name, name) == 0;
    pthread_mutex_unlock(&table->mutex);
    return is_idle;
}

char *parent_keep_idle(entry_table *table, const char *name, bool created_here)
{
    struct idle_parent *slot = &table->idle_parents[record_bucket_of(name) % IDLE_PARENTS];
    struct idle_parent evicted = {0};
    pthread_mutex_lock(&table->mutex);
    if (slot->name && strcmp(slot->name, name) == 0) {
        slot->created_here |= created_here;
    } else {
        /* If there is no memory for the name, the server deletes the empty node later. */
        evicted = *slot;
        *slot = (struct idle_parent){strdup(name), created_here};
    }
    pthread_mutex_unlock(&table->mutex);
    if (!evicted.created_here) {
        free(evicted.name);
        return NULL;
    }
    return evicted.name;
}
