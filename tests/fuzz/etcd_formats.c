/* etcd's frames, and the keys and values in them. */
#include "fuzz/fuzz.h"
#include "stores/etcd/connection.h"
#include "stores/etcd/layout.h"

static void read_key_or_value(slice bytes)
{
    ENSURE(queue_name_length(bytes) > 0 || creator_of(bytes) == CREATOR_UNKNOWN);
    int64_t keep_ms = 0;
    ENSURE(record_header_parse(bytes, &keep_ms) <= bytes.len && keep_ms >= 0);
    int64_t since_ms;
    holder first;
    holder second;
    if (entry_value_parse(bytes, &since_ms, &first)) {
        char text[ENTRY_VALUE_SIZE];
        handle_identity identity = {.pid = first.pid};
        stpcpy(identity.host_name, first.host);
        slice again = entry_value_write(text, since_ms, &identity, first.label);
        ENSURE(again.len < sizeof text && entry_value_parse(again, &since_ms, &second));
        ENSURE(second.pid == first.pid && strcmp(second.label, first.label) == 0);
    }
}

FUZZ(input)
{
    slice message = {input.left, (uint8_t *)input.at};
    read_key_or_value(message);
    slice framed;
    if (frame_parse(input.at, input.left, &framed) == FRAME_WHOLE) {
        message = framed;
        ENSURE(lies_within((cursor){(const char *)message.data, message.len}, input));
    }
    Pb__RangeReply *range = pb__range_reply__unpack(NULL, message.len, message.data);
    if (!range) {
        return;
    }
    etcd_key own;
    key_of_entry("key", "handle", 1, &own);
    lock_queue queue = queue_in(range, strlen("key"), &own);
    ENSURE(!queue.own || queue.ahead || queue.first->create_revision == queue.own->create_revision);
    for (size_t i = 0; i < range->n_pairs; i++) {
        read_key_or_value(range->pairs[i]->key);
        read_key_or_value(range->pairs[i]->value);
    }
    pb__range_reply__free_unpacked(range, NULL);
}
