/* The session's queue entries: a table with one item for each ephemeral node that a claim has or may have. */
#ifndef ONELOCK_STORES_ZOOKEEPER_ENTRIES_H
#define ONELOCK_STORES_ZOOKEEPER_ENTRIES_H

#include "base/thread.h"
#include "stores/zookeeper/layout.h"

#include <stdatomic.h>

enum {
    ENTRY_BUCKETS = 1021,
    IDLE_PARENTS = 64
};

typedef struct queue_entry {
    const char *name; /* the lock's */
    uint64_t serial;  /* the claim's */
    bool is_alias;    /* a claim on a name with an alias has two entries */
    int64_t sequence; /* this and `token` are 0 until a reply has shown the node */
    uint64_t token;
    bool created_parent;
    bool release_failed; /* the session thread retries it, because the core may have given up */
} queue_entry;

typedef struct entry_table {
    pthread_mutex_t mutex; /* guards the rest; `count` may be read without it */
    atomic_size_t count;
    size_t bytes; /* of the entries' paths, in the transaction that ends the session */
    struct table_item *buckets[ENTRY_BUCKETS];
    /* The nodes of recently released locks are kept, so that taking one again is a single write. */
    struct idle_parent {
        char *name;
        bool created_here;
    } idle_parents[IDLE_PARENTS];
} entry_table;

/* Empties the table, and reports each hold as dropped unless `callbacks` is NULL. Not thread-safe. */
void entries_clear(entry_table *table, driver_callbacks *callbacks);

/* EXHAUSTED when out of memory, or if a path of that size would exceed EPHEMERAL_BYTES_MAX. */
onelock_status entries_add(entry_table *table, const queue_entry *entry, size_t path_size,
                           onelock_error *error);
/* Sets *entry in either case. False if it is not in the table. */
bool entries_get(entry_table *table, const driver_request *request, bool is_alias, queue_entry *entry);
/* These two do nothing if the entry is not in the table. */
void entries_update(entry_table *table, const queue_entry *entry);
void entries_remove(entry_table *table, const queue_entry *entry);

/* False if no release has failed. */
bool entries_find_failed_release(entry_table *table, uint64_t *serial, char name[NAME_LENGTH_MAX + 1]);

bool parent_is_idle(entry_table *table, const char *name);
/* If this evicts a node that the session created, returns that lock's name. The caller deletes the node and
 * frees the name. */
char *parent_keep_idle(entry_table *table, const char *name, bool created_here);

#endif
