/* gRPC's framing: a flag, a length in four bytes, and a message. */
#ifndef ONELOCK_STORES_ETCD_FRAMES_H
#define ONELOCK_STORES_ETCD_FRAMES_H

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

enum {
    FRAME_HEADER_SIZE = 5,
    MESSAGE_MIB_MAX = 16
};

typedef struct buffer {
    uint8_t *bytes;
    size_t size;
    size_t capacity;
} buffer;

/* These two return false when out of memory. */
bool buffer_append(buffer *buffer, const void *bytes, size_t size);
bool frame_append(buffer *buffer, const ProtobufCMessage *message);

/* Drops that many of the first bytes. */
void frames_consume(buffer *buffer, size_t size);
void frames_free(buffer *buffer);

typedef enum frame_state {
    FRAME_WHOLE,
    FRAME_PARTIAL,
    FRAME_TOO_LARGE,
    FRAME_MALFORMED
} frame_state;

/* Looks at the first frame. If it is whole, `message` points into it. */
frame_state frame_parse(const uint8_t *bytes, size_t size, ProtobufCBinaryData *message);

#endif
