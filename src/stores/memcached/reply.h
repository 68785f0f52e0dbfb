/* Parsing what memcached sends. */
#ifndef ONELOCK_STORES_MEMCACHED_REPLY_H
#define ONELOCK_STORES_MEMCACHED_REPLY_H

#include "base/cursor.h"

#include <sys/types.h>

enum {
    REPLY_LINE_MAX = 1024,
    REPLY_STATS_MAX = 65536,
    REPLY_VALUE_MAX = 1 << 30 /* the most that a server can be set to store */
};

typedef enum reply_kind {
    REPLY_DONE,
    REPLY_VALUE,
    REPLY_MISSING,
    REPLY_CONFLICT, /* an `add` found an item, or the item had another CAS value */
    REPLY_STATS,
    REPLY_ERROR
} reply_kind;

typedef struct reply {
    reply_kind kind;
    int64_t cas;          /* 0 if not given */
    int64_t seconds_left; /* -1 if not given, or if the item does not expire */
    bool stale;           /* the item was marked stale, which changed its CAS value */
    cursor body;          /* the value, the lines of statistics, or the error's line */
} reply;

/* Returns the size of the first reply; 0 if more bytes are needed; -1 if this is not memcached's protocol. */
ssize_t reply_parse(const char *bytes, size_t size, reply *reply);

/* One value of a REPLY_STATS. Empty if it is not there. */
cursor reply_statistic(const reply *stats, const char *name);

#endif
