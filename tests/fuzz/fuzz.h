/* What libFuzzer targets share. */
#ifndef ONELOCK_TESTS_FUZZ_FUZZ_H
#define ONELOCK_TESTS_FUZZ_FUZZ_H

#include "base/cursor.h"
#include "driver/driver.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define ENSURE(condition)                                                                                    \
    ((condition) ? (void)0                                                                                   \
                 : (fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition), abort()))

/* Defines the target. Its input has no byte to spare, so a read past the end is caught. */
#define FUZZ(input)                                                                                          \
    static void fuzz(cursor input);                                                                          \
    int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)                                             \
    {                                                                                                        \
        fuzz((cursor){(const char *)data, size});                                                            \
        return 0;                                                                                            \
    }                                                                                                        \
    static void fuzz(cursor input)

/* Up to its first NUL, for the caller to free. */
static inline char *string_from(cursor input)
{
    char *text = strndup(input.at, input.left);
    ENSURE(text);
    return text;
}

static inline bool lies_within(cursor part, cursor whole)
{
    return part.left == 0 || (part.at >= whole.at && part.at + part.left <= whole.at + whole.left);
}

/* ---- calls.c ---- */

/* NULL if the driver refuses the URL. */
void *driver_open(const driver *driver, const char *url);

/* Makes the driver's call of that name about the key "key", and reads all that comes back. */
void driver_call(const driver *driver, void *store, cursor name);

#endif
