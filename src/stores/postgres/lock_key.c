#include "stores/postgres/lock_key.h"

#include "base/sha256.h"

int64_t lock_key_of(const char *name)
{
    digest hash = sha256_of(name);
    uint64_t key = 0;
    for (size_t i = 0; i < sizeof key; i++) {
        key = key << 8 | hash.bytes[i];
    }
    return (int64_t)key;
}
