#include "stores/postgres/layout.h"

#include "base/sha256.h"

int64_t lock_key_of(const char *name)
{
    return (int64_t)sha256_first_64_bits(name);
}
