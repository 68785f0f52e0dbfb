/* The Redis driver with the fault that $PLANTED_FAULT names, to show that torture finds it. Never
 * installed. */
#include "driver/driver.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

__attribute__((visibility("default"))) driver onelock_driver;

static const driver *real;

static void renew_hopefully(void *store, driver_request *requests, size_t count, nanos deadline)
{
    real->renew(store, requests, count, deadline);
    for (driver_request *request = requests; request < requests + count; request++) {
        if (request->result.status == ONELOCK_UNAVAILABLE) {
            request->result.status = ONELOCK_OK;
        }
    }
}

/* As if tokens came from a clock that ticks every 65 ms. */
static void take_with_coarse_tokens(void *store, driver_request *requests, size_t count, nanos deadline)
{
    real->take(store, requests, count, deadline);
    for (driver_request *request = requests; request < requests + count; request++) {
        request->token &= ~(uint64_t)0xffff;
    }
}

static onelock_status trust_the_first_read(void *store, const char *name, bool holding, driver_record *record,
                                           nanos deadline, onelock_error *error)
{
    if (holding) {
        *record = (driver_record){0};
        return ONELOCK_OK;
    }
    return real->get_record(store, name, holding, record, deadline, error);
}

__attribute__((constructor)) static void plant(void)
{
    void *module = dlopen(MODULE_PATH, RTLD_NOW | RTLD_LOCAL);
    const char *fault = getenv("PLANTED_FAULT");
    real = module ? dlsym(module, DRIVER_SYMBOL) : NULL;
    if (!real || !fault) {
        abort();
    }
    onelock_driver = *real;
    if (strcmp(fault, "hopeful-renewal") == 0) {
        onelock_driver.renew = renew_hopefully;
    } else if (strcmp(fault, "coarse-tokens") == 0) {
        onelock_driver.take = take_with_coarse_tokens;
    } else if (strcmp(fault, "stale-read") == 0) {
        onelock_driver.get_record = trust_the_first_read;
    }
}
