/* SHA-256, so that a person at a shell or an SQL prompt can work out a key's lock. */
#ifndef ONELOCK_BASE_SHA256_H
#define ONELOCK_BASE_SHA256_H

#include <stdint.h>
#include <string.h>

typedef struct digest {
    unsigned char bytes[32];
} digest;

/* A driver has this from base/sha256.c. libonelock has it from transaction/sha256_loader.c. */
digest sha256_of(const char *text);

/* The first eight bytes, as a big-endian number. */
static inline uint64_t sha256_first_64_bits(const char *text)
{
    digest hash = sha256_of(text);
    uint64_t number = 0;
    for (size_t i = 0; i < sizeof number; i++) {
        number = number << 8 | hash.bytes[i];
    }
    return number;
}

#endif
