/* The items that onelock keeps in memcached: their keys and their values. */
#ifndef ONELOCK_STORES_MEMCACHED_ITEMS_H
#define ONELOCK_STORES_MEMCACHED_ITEMS_H

#include "base/cursor.h"
#include "driver/driver.h"

/* Every value starts with this. */
#define ITEM_MARK "onelock:1 "

enum {
    ITEM_KEY_MAX = 250,
    CLAIM_ID_SIZE = 56,
    LOCK_VALUE_SIZE = 384,
    WAITERS_MAX = 128,
    WAITERS_VALUE_SIZE = 16 + WAITERS_MAX * (CLAIM_ID_SIZE + 24)
};

typedef enum item_kind {
    ITEM_LOCK = 'k',
    ITEM_WAITERS = 'w',
    ITEM_RESULT = 'r'
} item_kind;

typedef struct item_key {
    char text[ITEM_KEY_MAX + 1];
} item_key;

item_key item_key_of(item_kind kind, const char *name);

/* Times are the server's, in Unix seconds. */
typedef struct lock_value {
    char claim[CLAIM_ID_SIZE]; /* "" for a free key, whose item is there only to make a late add fail */
    int64_t token;             /* 0: it follows from the item's CAS value */
    int64_t guarded_until;     /* before this, a release leaves a free item in place of none */
    int64_t since;
    int64_t pid;
    char host[HOST_LENGTH_MAX + 1];
    char label[ONELOCK_LABEL_MAX + 1];
} lock_value;

cursor lock_value_format(const lock_value *value, char out[LOCK_VALUE_SIZE]);

/* False if onelock did not write it. */
bool lock_value_parse(const char *bytes, size_t size, lock_value *value);

/* A list of waiters, without those whose time has passed, and without one claim's own entry. */
typedef struct waiter_list {
    size_t count;
    int64_t last_until;
    int64_t own_until; /* 0 if that claim was not listed */
    size_t size;
    char bytes[WAITERS_VALUE_SIZE];
} waiter_list;

void waiter_list_parse(const char *bytes, size_t size, const char *own_claim, int64_t now, waiter_list *list);

/* False if the list is full. */
bool waiter_list_add(waiter_list *list, const char *claim, int64_t until);

#endif
