/* etcd's frames, and the keys and values in them. */
#include "fuzz/fuzz.h"
#include "stores/etcd/frames.h"
#include "stores/etcd/layout.h"

static void read_key_or_value(slice bytes)
{
    ENSURE(line_name_length(bytes) > 0 || maker_of(bytes) == MADE_BY_UNKNOWN);
    int64_t keep_ms = 0;
    ENSURE(record_header_parse(bytes.data, bytes.len, &keep_ms) <= bytes.len && keep_ms >= 0);
    holder first;
    holder second;
    if (value_parse(bytes.data, bytes.len, &first)) {
        char text[HOLDER_SIZE];
        slice again = holder_format(&first, text);
        ENSURE(again.len < sizeof text && value_parse(again.data, again.len, &second));
        ENSURE(second.pid == first.pid && strcmp(second.label, first.label) == 0);
    }
}

FUZZ(input)
{
    slice message = {input.left, (uint8_t *)input.at};
    read_key_or_value(message);
    if (frame_parse(message.data, message.len, &message) == FRAME_WHOLE) {
        ENSURE(lies_within((cursor){(const char *)message.data, message.len}, input));
    }
    Pb__RangeReply *range = pb__range_reply__unpack(NULL, message.len, message.data);
    if (!range) {
        return;
    }
    etcd_key own;
    key_of_place("key", "handle", 1, &own);
    line line = line_in(range, strlen("key"), &own);
    ENSURE(!line.own || line.ahead || line.first->create_revision == line.own->create_revision);
    for (size_t i = 0; i < range->n_pairs; i++) {
        read_key_or_value(range->pairs[i]->key);
        read_key_or_value(range->pairs[i]->value);
    }
    pb__range_reply__free_unpacked(range, NULL);
}
