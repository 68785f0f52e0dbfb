/* The items that onelock keeps in memcached: their keys and their values. */
#ifndef ONELOCK_STORES_MEMCACHED_LAYOUT_H
#define ONELOCK_STORES_MEMCACHED_LAYOUT_H

#include "driver/holder.h"

/* Every value starts with this. */
#define VALUE_PREFIX "onelock:1 "

enum {
    ITEM_KEY_MAX = 250,
    LOCK_VALUE_SIZE = 384,
    WAITERS_MAX = 128,
    DESCRIPTION_SIZE = NUMBER_SIZE + HOLDER_TEXT_SIZE + 2,
    WAITERS_VALUE_SIZE = 16 + WAITERS_MAX * (CLAIM_ID_SIZE + 24 + DESCRIPTION_SIZE)
};

typedef enum item_kind {
    ITEM_LOCK = 'k',
    ITEM_WAITERS = 'w',
    ITEM_RECORD = 'r'
} item_kind;

typedef struct item_key {
    char text[ITEM_KEY_MAX + 1];
} item_key;

item_key item_key_of(item_kind kind, const char *name);

/* Times are the server's, in Unix seconds. */
typedef struct lock_value {
    char claim[CLAIM_ID_SIZE]; /* "" in a guard item, which only makes a late `add` fail */
    int64_t token;             /* 0 if it is computed from the item's CAS value */
    int64_t guarded_until;     /* before this, a release leaves a guard item */
    int64_t since;
    cursor holder; /* "PID HOST LABEL" */
} lock_value;

cursor lock_value_format(const lock_value *value, char out[LOCK_VALUE_SIZE]);

/* False if onelock did not write the value. Otherwise `value` points into `bytes`. */
bool lock_value_parse(const char *bytes, size_t size, lock_value *value);

/* A list of waiters, without expired entries, and without the entry of `own_claim`. An entry is the line
 * "UNTIL CLAIM", and then its description: " SINCE PID HOST LABEL", with NUL for a newline in the label.
 * Version 0.1.0 writes no description, and drops those of others. */
typedef struct waiter_list {
    size_t count;
    int64_t last_until;
    int64_t own_until; /* 0 if `own_claim` was not listed */
    bool own_is_described;
    size_t size;
    char bytes[WAITERS_VALUE_SIZE];
} waiter_list;

void waiter_list_parse(cursor lines, const char *own_claim, int64_t now, waiter_list *list);

/* False if the list is full. */
bool waiter_list_add(waiter_list *list, const char *claim, int64_t until);

/* Call it at most once after each waiter_list_add. `holder` is "PID HOST LABEL". */
void waiter_list_describe(waiter_list *list, int64_t since, const char *holder);

/* Gives the sink each waiter that has a description. */
void waiter_list_report(const waiter_list *list, driver_sink *sink);

#endif
