/* The nodes that onelock keeps in ZooKeeper: their names and their data. */
#ifndef ONELOCK_STORES_ZOOKEEPER_NODES_H
#define ONELOCK_STORES_ZOOKEEPER_NODES_H

#include "base/cursor.h"
#include "driver/driver.h"

/* The data of every contender and record starts with this. */
#define NODE_MARK "onelock:1 "
/* No key's name has a % without two hex digits. */
#define RESULTS_NODE "%results"
#define HOSTS_NODE "%hosts-"

enum {
    ROOT_MAX = 512,
    NODE_NAME_SIZE = 3 * NAME_LENGTH_MAX + 1,
    CONTENDER_PREFIX_SIZE = 46,
    SEQUENCE_DIGITS = 10,
    CONTENDER_LENGTH = CONTENDER_PREFIX_SIZE - 1 + SEQUENCE_DIGITS,
    HOLDER_SIZE = 256,
    RESULT_BUCKETS = 256
};

typedef struct node_name {
    char text[NODE_NAME_SIZE];
} node_name;

node_name node_name_of(const char *name);

/* False unless it is what node_name_of gives for some name. */
bool node_name_parse(const char *bytes, size_t size, char name[NAME_LENGTH_MAX + 1]);

/* node_name_of escapes U+F900 to U+FFEF, which ZooKeeper allows and so Curator does not escape. If a name has
 * such characters and needs no other escape, the name itself is a second node, its alias. A holder must be
 * first under both. */
bool has_alias(const char *name);

/* As node_name_parse, but it also takes an alias. */
bool lock_name_parse(const char *bytes, size_t size, char name[NAME_LENGTH_MAX + 1]);

unsigned result_bucket_of(const char *name);
uint64_t host_hash(const char *host, int port);

/* Whether ZooKeeper accepts it as the path of a node other than /. */
bool is_valid_path(const char *bytes, size_t size);

/* What Curator calls a contender before the server adds its number: _c_UUID-lock- */
void contender_prefix(const uint64_t session_id[2], uint64_t serial, char out[CONTENDER_PREFIX_SIZE]);

/* The number that the server put at the end of a child's name. -1 if there is none, or if it has wrapped. */
int64_t sequence_of(cursor child);

/* A lock's children, in the order of their numbers. Any child without one comes first. */
typedef struct lineup {
    size_t count;
    cursor first;
    cursor own;   /* empty if no child has the prefix */
    cursor ahead; /* the one just before `own`; empty if none is */
} lineup;

/* Each name in `bytes` ends with NUL. `own_prefix` may be NULL. */
lineup lineup_parse(const char *bytes, size_t size, const char *own_prefix);

typedef struct holder {
    int64_t pid;
    char host[HOST_LENGTH_MAX + 1];
    char label[ONELOCK_LABEL_MAX + 1];
} holder;

/* False if onelock did not write it. */
bool contender_parse(const char *bytes, size_t size, holder *holder);
bool result_parse(const char *bytes, size_t size, int64_t *keep_ms, cursor *payload);

/* Transaction ids start again when an ensemble loses its data, and then the root is created anew. */
uint64_t token_of(int64_t root_created_ms, int64_t transaction);

#endif
