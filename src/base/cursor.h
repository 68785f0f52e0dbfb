/* Parsing text from a store. It has a known size and no terminating NUL, and may be malformed. */
#ifndef ONELOCK_BASE_CURSOR_H
#define ONELOCK_BASE_CURSOR_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* What is yet to be read. Each function moves past what it matches. */
typedef struct cursor {
    const char *at;
    size_t left;
} cursor;

static inline void cursor_advance(cursor *text, size_t count)
{
    text->at += count;
    text->left -= count;
}

static inline bool cursor_skip(cursor *text, const char *literal)
{
    size_t length = strlen(literal);
    if (text->left < length || memcmp(text->at, literal, length) != 0) {
        return false;
    }
    cursor_advance(text, length);
    return true;
}

static inline bool cursor_equals(cursor text, const char *literal)
{
    return cursor_skip(&text, literal) && text.left == 0;
}

/* Decimal digits, up to 2^63-1. */
static inline bool cursor_number(cursor *text, int64_t *number)
{
    size_t length = 0;
    int64_t value = 0;
    for (; length < text->left && text->at[length] >= '0' && text->at[length] <= '9'; length++) {
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, text->at[length] - '0', &value)) {
            return false;
        }
    }
    if (length > 0) {
        cursor_advance(text, length);
        *number = value;
    }
    return length > 0;
}

/* What comes before the next `separator`, or all that is left. */
static inline cursor cursor_field(cursor *text, char separator)
{
    cursor field = *text;
    const char *end = text->left ? memchr(text->at, separator, text->left) : NULL;
    field.left = end ? (size_t)(end - text->at) : text->left;
    if (text->left) {
        cursor_advance(text, field.left + (end != NULL));
    }
    return field;
}

/* Copies the text as a NUL-terminated string. False if it does not fit. */
static inline bool cursor_copy(cursor text, char *out, size_t capacity)
{
    if (text.left >= capacity) {
        return false;
    }
    if (text.left) {
        memcpy(out, text.at, text.left);
    }
    out[text.left] = '\0';
    return true;
}

#endif
