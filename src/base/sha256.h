/* SHA-256, so that a person at a shell or an SQL prompt can work out a key's lock. It is written here because
 * the library does not link OpenSSL. */
#ifndef ONELOCK_BASE_SHA256_H
#define ONELOCK_BASE_SHA256_H

#include <stdint.h>
#include <string.h>

typedef struct digest {
    unsigned char bytes[32];
} digest;

digest sha256_of(const char *text);

/* The first eight bytes, as a big-endian number. */
uint64_t sha256_first_64_bits(const char *text);

#endif
