/* The sizes that a server with the default jute.maxbuffer, 1,048,575 bytes, can handle. */
#ifndef ONELOCK_STORES_ZOOKEEPER_SIZES_H
#define ONELOCK_STORES_ZOOKEEPER_SIZES_H

#include <string.h>

enum {
    REQUEST_BYTES_MAX = 1040000,
    WATCH_BYTES_MAX = 1000000,
    /* The end of a session is one transaction, which lists all of its ephemeral nodes. A server writes it at
     * any size, but reads back only twice jute.maxbuffer. Past that it cannot start again (ZOOKEEPER-4306).
     */
    EPHEMERAL_BYTES_MAX = 2080000
};

/* Of a path in a list: its length in four bytes, and its text. */
static inline size_t encoded_size(const char *path)
{
    return 4 + strlen(path);
}

#endif
