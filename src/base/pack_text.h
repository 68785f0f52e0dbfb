/* Keeping a struct's strings in the same allocation as the struct. */
#ifndef ONELOCK_BASE_PACK_TEXT_H
#define ONELOCK_BASE_PACK_TEXT_H

#include <string.h>

/* Copies `text` and its NUL to *end, moves *end past them, and returns the copy. */
static inline const char *pack_text(char **end, const char *text)
{
    const char *start = *end;
    *end = stpcpy(*end, text) + 1;
    return start;
}

#endif
