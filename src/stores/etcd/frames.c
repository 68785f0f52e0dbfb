#include "stores/etcd/frames.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

/* Returns the new part, or NULL. */
static uint8_t *extend(buffer *buffer, size_t more)
{
    if (!buffer->bytes || more > buffer->capacity - buffer->size) {
        size_t capacity = 2 * buffer->size + more + 1;
        uint8_t *grown = realloc(buffer->bytes, capacity);
        if (!grown) {
            return NULL;
        }
        buffer->bytes = grown;
        buffer->capacity = capacity;
    }
    buffer->size += more;
    return buffer->bytes + buffer->size - more;
}

bool buffer_append(buffer *buffer, const void *bytes, size_t size)
{
    uint8_t *room = extend(buffer, size);
    if (room) {
        memcpy(room, bytes, size);
    }
    return room;
}

bool frame_append(buffer *buffer, const ProtobufCMessage *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    uint8_t *room = extend(buffer, FRAME_HEADER_SIZE + size);
    if (room) {
        uint32_t length = htonl((uint32_t)size);
        room[0] = 0;
        memcpy(room + 1, &length, sizeof length);
        protobuf_c_message_pack(message, room + FRAME_HEADER_SIZE);
    }
    return room;
}

void frames_consume(buffer *buffer, size_t size)
{
    if (size > 0) {
        buffer->size -= size;
        memmove(buffer->bytes, buffer->bytes + size, buffer->size);
    }
}

void frames_free(buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}

frame_state frame_parse(const uint8_t *bytes, size_t size, ProtobufCBinaryData *message)
{
    if (size < FRAME_HEADER_SIZE) {
        return FRAME_PARTIAL;
    }
    /* The flag means compression, which is never asked for. */
    if (bytes[0] != 0) {
        return FRAME_MALFORMED;
    }
    uint32_t length;
    memcpy(&length, bytes + 1, sizeof length);
    length = ntohl(length);
    if (length > MESSAGE_MIB_MAX << 20) {
        return FRAME_TOO_LARGE;
    }
    if (length > size - FRAME_HEADER_SIZE) {
        return FRAME_PARTIAL;
    }
    *message = (ProtobufCBinaryData){length, (uint8_t *)bytes + FRAME_HEADER_SIZE};
    return FRAME_WHOLE;
}
