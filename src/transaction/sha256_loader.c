#include "driver/module.h"
#include "transaction/sha256_module.h"

#include <stdatomic.h>

static _Atomic(const sha256_module *) loaded;

onelock_status sha256_load(onelock_error *error)
{
    const void *found = loaded;
    onelock_status status =
        found ? ONELOCK_OK : load_module("sha256", "libssl-dev", "onelock_sha256", &found, error);
    if (status == ONELOCK_OK) {
        loaded = found;
    }
    return status;
}

digest sha256_of(const char *text)
{
    return atomic_load(&loaded)->hash(text);
}
