#include "stores/etcd/layout.h"

#include <inttypes.h>
#include <stdio.h>

#define ENTRY_KEY_PREFIX "onelock-"
#define VALUE_PREFIX "onelock:1 "

enum {
    LEASE_DIGITS_MAX = 16
};

bool same_slice(slice a, slice b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

#define format_key(key, ...) ((key)->size = (size_t)snprintf((char *)(key)->bytes, KEY_SIZE, __VA_ARGS__))

void range_of_queue(const char *name, key_range *range)
{
    format_key(&range->start, "%s/", name);
    format_key(&range->end, "%s%c", name, '/' + 1);
}

void range_of_prefix(const char *prefix, key_range *range)
{
    format_key(&range->start, "%s", prefix);
    etcd_key *end = &range->end;
    *end = range->start;
    while (end->size > 0 && ++end->bytes[end->size - 1] == 0) {
        end->size--;
    }
    /* In etcd, a single NUL as the start is the first key, and as the end means no limit. */
    range->start.size += range->start.size == 0;
    end->size += end->size == 0;
}

void key_of_entry(const char *name, const char *handle_id, uint64_t generation, etcd_key *key)
{
    format_key(key, "%s/" ENTRY_KEY_PREFIX "%s-%" PRIu64, name, handle_id, generation);
}

void key_of_tombstone(const char *name, const char *handle_id, uint64_t generation, etcd_key *key)
{
    format_key(key, "%s%conelock-ended-%s-%" PRIu64, name, '\0', handle_id, generation);
}

void key_of_record(const char *name, etcd_key *key)
{
    format_key(key, "%s%conelock-result", name, '\0');
}

size_t queue_name_length(slice key)
{
    const uint8_t *slash =
        key.len && !memchr(key.data, '\0', key.len) ? memrchr(key.data, '/', key.len) : NULL;
    size_t length = slash ? (size_t)(slash - key.data) : 0;
    return length <= NAME_LENGTH_MAX ? length : 0;
}

key_creator creator_of(slice key)
{
    size_t length = queue_name_length(key);
    if (length == 0) {
        return CREATOR_UNKNOWN;
    }
    cursor last_part = {(const char *)key.data + length + 1, key.len - length - 1};
    if (cursor_skip(&last_part, ENTRY_KEY_PREFIX)) {
        return CREATOR_ONELOCK;
    }
    char digits[LEASE_DIGITS_MAX + 1];
    bool is_lease_id = last_part.left > 0 && cursor_copy(last_part, digits, sizeof digits) &&
                       strspn(digits, "0123456789abcdef") == last_part.left;
    return is_lease_id ? CREATOR_ETCD_CLIENT : CREATOR_UNKNOWN;
}

lock_queue queue_in(const Pb__RangeReply *reply, size_t name_length, const etcd_key *own_key)
{
    lock_queue queue = {0};
    for (size_t i = 0; own_key && i < reply->n_pairs; i++) {
        queue.own = same_slice(reply->pairs[i]->key, key_slice(own_key)) ? reply->pairs[i] : queue.own;
    }
    for (size_t i = 0; i < reply->n_pairs; i++) {
        const Pb__Pair *pair = reply->pairs[i];
        if (queue_name_length(pair->key) != name_length) {
            continue;
        }
        queue.length++;
        if (!queue.first || pair->create_revision < queue.first->create_revision) {
            queue.first = pair;
        }
        if (queue.own && pair->create_revision < queue.own->create_revision &&
            (!queue.ahead || pair->create_revision > queue.ahead->create_revision)) {
            queue.ahead = pair;
        }
    }
    return queue;
}

slice entry_value_write(char out[ENTRY_VALUE_SIZE], int64_t since_ms, const handle_identity *identity,
                        const char *label)
{
    char *end = stpcpy(write_number(stpcpy(out, VALUE_PREFIX), since_ms), " ");
    return (slice){(size_t)(holder_write(end, identity, label) - out), (uint8_t *)out};
}

bool entry_value_parse(slice value, int64_t *since_ms, holder *holder)
{
    cursor text = {(const char *)value.data, value.len};
    return cursor_skip(&text, VALUE_PREFIX) && cursor_number(&text, since_ms) && cursor_skip(&text, " ") &&
           holder_parse(text, holder);
}

size_t record_header_write(char out[RECORD_HEADER_SIZE], int64_t keep_ms)
{
    return (size_t)snprintf(out, RECORD_HEADER_SIZE, VALUE_PREFIX "%" PRId64 "\n", keep_ms);
}

size_t record_header_parse(slice value, int64_t *keep_ms)
{
    cursor text = {(const char *)value.data, value.len};
    bool valid =
        cursor_skip(&text, VALUE_PREFIX) && cursor_number(&text, keep_ms) && cursor_skip(&text, "\n");
    return valid ? value.len - text.left : 0;
}
