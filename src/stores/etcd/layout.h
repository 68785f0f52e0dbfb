/* The keys and values of a name. Nothing here does I/O or allocates.
 *
 * A name's queue is the keys directly under NAME/, in the order of their creation. The first holds the lock.
 * Deeper keys belong to other names. Tombstones and records have a NUL in their keys, which no name has. */
#ifndef ONELOCK_STORES_ETCD_LAYOUT_H
#define ONELOCK_STORES_ETCD_LAYOUT_H

#include "driver/holder.h"

#include <rpc.pb-c.h>

typedef ProtobufCBinaryData slice;

enum {
    HANDLE_ID_LENGTH = 32,
    KEY_SIZE = NAME_LENGTH_MAX + HANDLE_ID_LENGTH + 48,
    RECORD_HEADER_SIZE = 40,
    ENTRY_VALUE_SIZE = 40 + HOLDER_TEXT_SIZE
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

typedef struct key_range {
    etcd_key start;
    etcd_key end; /* not included */
} key_range;

void range_of_queue(const char *name, key_range *range);
void range_of_prefix(const char *prefix, key_range *range);

void key_of_entry(const char *name, const char *handle_id, uint64_t generation, etcd_key *key);
/* While this key exists, a take cannot create the queue entry of the same handle and generation. */
void key_of_tombstone(const char *name, const char *handle_id, uint64_t generation, etcd_key *key);
void key_of_record(const char *name, etcd_key *key);

/* The length of the name whose queue the key is in; 0 if it is in no queue. */
size_t queue_name_length(slice key);

typedef enum key_creator {
    CREATOR_ONELOCK,
    CREATOR_ETCD_CLIENT, /* the key ends in a lease id, as with `etcdctl lock` */
    CREATOR_UNKNOWN
} key_creator;

key_creator creator_of(slice key);

typedef struct lock_queue {
    size_t length;
    const Pb__Pair *first;
    const Pb__Pair *own;   /* the entry with `own_key`, or NULL */
    const Pb__Pair *ahead; /* the entry just before `own`, or NULL */
} lock_queue;

/* `reply` has the keys in range_of_queue. `own_key` may be NULL. */
lock_queue queue_in(const Pb__RangeReply *reply, size_t name_length, const etcd_key *own_key);

slice entry_value_write(char out[ENTRY_VALUE_SIZE], int64_t since_ms, const handle_identity *identity,
                        const char *label);
bool entry_value_parse(slice value, int64_t *since_ms, holder *holder);

/* A record's value is a header and then its bytes. Both return the header's size, or 0 if it is invalid. */
size_t record_header_write(char out[RECORD_HEADER_SIZE], int64_t keep_ms);
size_t record_header_parse(slice value, int64_t *keep_ms);

#endif
