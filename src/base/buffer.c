#include "base/buffer.h"

#include "base/number.h"

#include <stdlib.h>

enum {
    FIRST_CAPACITY = 256
};

bool buffer_grow(buffer *buffer, size_t more)
{
    size_t capacity = 2 * buffer->size + more + FIRST_CAPACITY;
    char *grown = more < SIZE_MAX / 4 ? realloc(buffer->bytes, capacity) : NULL;
    buffer->failed = !grown;
    if (grown) {
        buffer->bytes = grown;
        buffer->capacity = capacity;
    }
    return grown;
}

bool buffer_append_number(buffer *buffer, int64_t number)
{
    char *end = buffer_reserve(buffer, NUMBER_SIZE);
    if (end) {
        buffer_commit(buffer, (size_t)(write_number(end, number) - end));
    }
    return end;
}

void buffer_consume(buffer *buffer, size_t size)
{
    if (size > 0) {
        buffer->size -= size;
        memmove(buffer->bytes, buffer->bytes + size, buffer->size + 1);
    }
}

void buffer_clear(buffer *buffer, size_t keep)
{
    if (buffer->capacity > keep) {
        buffer_free(buffer);
    } else if (buffer->bytes) {
        *buffer->bytes = '\0';
    }
    buffer->size = 0;
    buffer->failed = false;
}

void buffer_free(buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct byte_buffer){0};
}
