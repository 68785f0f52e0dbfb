/* The keys and values of a name. Nothing here does I/O or allocates.
 *
 * A name's line is the keys directly under NAME/, in the order of their creation; the first holds the lock.
 * Deeper keys are other names', and the keys beside the line have a NUL, which no name has. */
#ifndef ONELOCK_STORES_ETCD_LAYOUT_H
#define ONELOCK_STORES_ETCD_LAYOUT_H

#include "driver/driver.h"

#include <rpc.pb-c.h>

typedef ProtobufCBinaryData slice;

enum {
    HANDLE_LENGTH = 32,
    KEY_SIZE = NAME_LENGTH_MAX + HANDLE_LENGTH + 48,
    HOLDER_SIZE = HOST_LENGTH_MAX + ONELOCK_LABEL_MAX + 64,
    RECORD_HEADER_SIZE = 40
};

typedef struct etcd_key {
    size_t size;
    uint8_t bytes[KEY_SIZE];
} etcd_key;

static inline slice key_slice(const etcd_key *key)
{
    return (slice){key->size, (uint8_t *)key->bytes};
}

bool same_slice(slice a, slice b);

/* The keys from `start` up to, and without, `end`. */
typedef struct key_span {
    etcd_key start;
    etcd_key end;
} key_span;

void span_of_line(const char *name, key_span *span);
void span_of_prefix(const char *prefix, key_span *span);

/* `handle` has at most HANDLE_LENGTH bytes. */
void key_of_place(const char *name, const char *handle, uint64_t era, etcd_key *key);
void key_of_tombstone(const char *name, const char *handle, uint64_t era, etcd_key *key);
void key_of_record(const char *name, etcd_key *key);

/* How much of a key is the name in whose line it stands; 0 if it stands in none. */
size_t line_name_length(slice key);

typedef enum place_maker {
    MADE_BY_ONELOCK,
    MADE_BY_ETCD_CLIENT, /* it ends in a lease's number, as those of `etcdctl lock` do */
    MADE_BY_UNKNOWN
} place_maker;

place_maker maker_of(slice key);

typedef struct line {
    size_t length;
    const Pb__Pair *first;
    const Pb__Pair *own;   /* the one with the key that was asked about, or NULL */
    const Pb__Pair *ahead; /* the one just before that, or NULL */
} line;

/* `range` is what the name's span has in it. `own` may be NULL. */
line line_in(const Pb__RangeReply *range, size_t name_length, const etcd_key *own);

/* A place's value. */
typedef struct holder {
    int64_t since_ms;
    int64_t pid;
    char host[HOST_LENGTH_MAX + 1];
    char label[ONELOCK_LABEL_MAX + 1];
} holder;

slice holder_format(const holder *holder, char text[HOLDER_SIZE]);
bool value_parse(const uint8_t *bytes, size_t size, holder *holder);

/* What goes before a record's bytes. Both return its size; 0 if it is not one. */
size_t record_header_format(int64_t keep_ms, char text[RECORD_HEADER_SIZE]);
size_t record_header_parse(const uint8_t *bytes, size_t size, int64_t *keep_ms);

#endif
