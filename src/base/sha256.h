/* SHA-256 from libcrypto, so that a person at a shell or an SQL prompt can work out a key's lock. */
#ifndef ONELOCK_BASE_SHA256_H
#define ONELOCK_BASE_SHA256_H

/* Unlike their successors, these calls cannot fail, and start nothing in the process. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>
#include <stdint.h>
#include <string.h>

typedef struct digest {
    unsigned char bytes[SHA256_DIGEST_LENGTH];
} digest;

static inline digest sha256_of(const char *text)
{
    digest out;
    SHA256_CTX context;
    SHA256_Init(&context);
    SHA256_Update(&context, text, strlen(text));
    SHA256_Final(out.bytes, &context);
    return out;
}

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
