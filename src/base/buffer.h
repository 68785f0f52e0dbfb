/* A growing array of bytes. A zeroed struct is an empty buffer. */
#ifndef ONELOCK_BASE_BUFFER_H
#define ONELOCK_BASE_BUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The tag is not `buffer`, because libzookeeper's header has that. */
typedef struct byte_buffer {
    char *bytes; /* followed by a NUL that `size` does not count; NULL until something is added */
    size_t size;
    size_t capacity;
    /* Memory ran out, so something is missing. Later additions do nothing, and a caller can check once. */
    bool failed;
} buffer;

bool buffer_grow(buffer *buffer, size_t more);

/* Returns where to write up to `more` bytes, or NULL. Then call buffer_commit with how many were written. */
static inline char *buffer_reserve(buffer *buffer, size_t more)
{
    bool fits = !buffer->failed && (more < buffer->capacity - buffer->size || buffer_grow(buffer, more));
    return fits ? buffer->bytes + buffer->size : NULL;
}

static inline void buffer_commit(buffer *buffer, size_t size)
{
    buffer->size += size;
    buffer->bytes[buffer->size] = '\0';
}

static inline bool buffer_append(buffer *buffer, const void *bytes, size_t size)
{
    char *end = buffer_reserve(buffer, size);
    if (end) {
        if (size > 0) {
            memcpy(end, bytes, size);
        }
        buffer_commit(buffer, size);
    }
    return end;
}

static inline bool buffer_append_text(buffer *buffer, const char *text)
{
    return buffer_append(buffer, text, strlen(text));
}

bool buffer_append_number(buffer *buffer, int64_t number);

/* Removes that many bytes from the front. */
void buffer_consume(buffer *buffer, size_t size);

/* Empties the buffer and clears `failed`. Its memory is freed if it is larger than `keep` bytes. */
void buffer_clear(buffer *buffer, size_t keep);

/* The buffer is then empty, and can be used again. */
void buffer_free(buffer *buffer);

#endif
