#include "base/sha256.h"

/* Unlike their successors, these calls cannot fail, and start nothing in the process. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

digest sha256_of(const char *text)
{
    digest out;
    SHA256_CTX context;
    SHA256_Init(&context);
    SHA256_Update(&context, text, strlen(text));
    SHA256_Final(out.bytes, &context);
    return out;
}
