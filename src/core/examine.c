/* What a driver finds in its deployment. */
#include "base/error.h"
#include "core/store.h"

#include <stdlib.h>

typedef struct findings {
    onelock_checkup checkup;
    const char *warnings[WARNINGS_MAX];
    driver_checkup found;
} findings;

static onelock_status examine(const onelock_store *store, findings *findings, onelock_error *error)
{
    driver_checkup *found = &findings->found;
    found->lease = store->timing.lease;
    onelock_error failure;
    if (store->driver->examine &&
        store->driver->examine(store->driver_store, found, &failure) != ONELOCK_OK) {
        return store_blame(store, &failure, error);
    }
    for (size_t i = 0; i < found->warning_count; i++) {
        findings->warnings[i] = found->warnings[i].message;
    }
    findings->checkup = (onelock_checkup){found->server, found->lease / MILLISECOND, found->warning_count,
                                          findings->warnings};
    return error_clear(error);
}

onelock_status onelock_examine(onelock_store *store, onelock_checkup **checkup, onelock_error *error)
{
    if (!checkup) {
        return error_set(error, ONELOCK_INVALID, "there is no place for the checkup");
    }
    *checkup = NULL;
    gate_pass pass;
    onelock_status status = store_enter(store, &pass, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    findings *findings = calloc(1, sizeof *findings);
    status = findings ? examine(store, findings, error) : error_no_memory(error);
    store_leave(store, &pass);
    if (status == ONELOCK_OK) {
        *checkup = &findings->checkup;
    } else {
        free(findings);
    }
    return status;
}

void onelock_checkup_free(onelock_checkup *checkup)
{
    free(checkup);
}
