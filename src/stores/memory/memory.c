/* memory://, where the handle's own table of waiting threads is the lock. */
#include "base/error.h"
#include "stores/driver.h"

static onelock_status memory_open(const driver_setup *setup, void **store, onelock_error *error)
{
    const url *url = setup->url;
    if (url->host_count > 0 || url->user || (url->path[0] && url->path[1])) {
        return error_set(error, ONELOCK_INVALID,
                         "memory:// takes no host or path: each handle is a store of its own");
    }
    *store = NULL;
    return ONELOCK_OK;
}

const driver memory_driver = {
    .abi = DRIVER_ABI,
    .reach = REACH_HANDLE,
    .options = (const char *const[]){NULL},
    .open = memory_open,
};
