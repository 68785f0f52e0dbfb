/* The nodes that onelock keeps in ZooKeeper: their paths, data and sizes. Nothing here does I/O.
 *
 * A lock's node is the parent of its queue entries, which are ephemeral and sequential. */
#ifndef ONELOCK_STORES_ZOOKEEPER_LAYOUT_H
#define ONELOCK_STORES_ZOOKEEPER_LAYOUT_H

#include "base/buffer.h"
#include "driver/holder.h"

/* No lock's node has this name, because an escaped name has two hex digits after each %. */
#define RESULTS_NODE "%results"

enum {
    ROOT_MAX = 512,
    NODE_NAME_SIZE = 3 * NAME_LENGTH_MAX + 1,
    ENTRY_PREFIX_LENGTH = 45,
    SEQUENCE_DIGITS = 10,
    ENTRY_NAME_LENGTH = ENTRY_PREFIX_LENGTH + SEQUENCE_DIGITS,
    ENTRY_DATA_SIZE = 16 + HOLDER_TEXT_SIZE,
    RECORD_BUCKETS = 256
};

/* What a server can handle with the default jute.maxbuffer, which is 1,048,575 bytes. */
enum {
    REQUEST_BYTES_MAX = 1040000,
    WATCH_BYTES_MAX = 1000000,
    /* The end of a session is one transaction, which lists all of its ephemeral nodes. A server writes it at
     * any size, but reads back only twice jute.maxbuffer. Past that it cannot restart (ZOOKEEPER-4306). */
    EPHEMERAL_BYTES_MAX = 2080000
};

/* The size of a path in a list: four bytes for its length, and its text. */
static inline size_t encoded_size(const char *path)
{
    return 4 + strlen(path);
}

typedef struct node_name {
    char text[NODE_NAME_SIZE];
} node_name;

typedef struct node_path {
    char text[ROOT_MAX + 2 * NODE_NAME_SIZE + 32];
} node_path;

/* Escapes a lock's name. */
node_name node_name_of(const char *name);
/* The reverse. False unless node_name_of gives `node` for some name. */
bool node_name_parse(cursor node, char name[NAME_LENGTH_MAX + 1]);

/* node_name_of escapes U+F900 to U+FFEF, which ZooKeeper allows and Curator does not escape. If a name has
 * such characters and needs no other escape, it has a second node with the unescaped name: its alias. A
 * holder must be first in both queues. */
bool has_alias(const char *name);
/* As node_name_parse, but it also accepts an alias. */
bool lock_name_parse(cursor node, char name[NAME_LENGTH_MAX + 1]);

/* Whether ZooKeeper accepts these bytes as the path of a node other than /. */
bool is_valid_path(const char *bytes, size_t size);

node_path lock_path(const char *root, const char *name, bool alias);
node_path child_path(node_path parent, cursor child);

unsigned record_bucket_of(const char *name);
node_path bucket_path(const char *root, const char *name);
node_path record_path(const char *root, const char *name);

/* This node records that a URL's hosts are one ensemble. `hash` is the sum of their host_hash values. */
node_path hosts_marker_path(const char *root, uint64_t hash);
uint64_t host_hash(const char *host, int port);

/* A queue entry's name before the server appends its sequence number: _c_UUID-lock-, as in Curator. */
void entry_prefix(const uint64_t uuid[2], uint64_t serial, char out[ENTRY_PREFIX_LENGTH + 1]);

/* The sequence number at the end of a name. -1 if there is none, or if it has wrapped. */
int64_t sequence_of(cursor child);

/* A lock's children, in the order of their sequence numbers. A child without a number comes first. */
typedef struct node_queue {
    size_t length;
    cursor first;
    cursor own;   /* empty if no child has `own_prefix` */
    cursor ahead; /* the child just before `own`; empty if there is none */
} node_queue;

/* Each name in `children` ends with NUL. `own_prefix` may be NULL. */
node_queue node_queue_parse(cursor children, const char *own_prefix);

/* The parse functions return false if this version of onelock did not write the data. */
void entry_data_write(char out[ENTRY_DATA_SIZE], const handle_identity *identity, const char *label);
bool entry_data_parse(cursor data, holder *holder);
bool record_data_write(buffer *out, const driver_record *record);
bool record_data_parse(cursor data, int64_t *keep_ms, cursor *payload);

/* Transaction ids start again when an ensemble loses its data, but then the root is newer. */
uint64_t token_of(int64_t root_created_ms, int64_t zxid);

#endif
