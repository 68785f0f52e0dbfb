/* onelock_examine: the driver's checkup of its deployment. */
#include "base/error.h"
#include "core/store.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct findings {
    onelock_checkup checkup;
    onelock_setting identity[CHECKUP_LINES_MAX];
    const char *warnings[CHECKUP_LINES_MAX];
    const char *unchecked[CHECKUP_LINES_MAX];
    driver_checkup found;
} findings;

static onelock_status run_checkup(const onelock_store *store, findings *findings, onelock_error *error)
{
    static const char *const excluded[] = {
        [REACH_HANDLE] = "one handle's threads",
        [REACH_HOST] = "this host's processes",
        [REACH_NETWORK] = "all hosts that use this store",
    };
    driver_checkup *found = &findings->found;
    found->lease = store->intervals.lease;
    snprintf(found->excludes, sizeof found->excludes, "%s", excluded[store->driver->reach]);
    onelock_error failure;
    if (store->driver->checkup &&
        store->driver->checkup(store->driver_store, found, &failure) != ONELOCK_OK) {
        return store_prefix_error(store, &failure, error);
    }
    if (store->driver->sql_admin && store->prefix_length > 0) {
        checkup_skip(found, "whether locked transactions use this prefix. One that has neither `.store` nor "
                            "the same `.prefix` does not exclude this store's holders");
    }
    checkup_identify(found, "prefix", "%s", store->prefix);
    for (size_t i = 0; i < CHECKUP_LINES_MAX; i++) {
        findings->identity[i] = (onelock_setting){found->identity.names[i], found->identity.texts[i].message};
        findings->warnings[i] = found->warnings.texts[i].message;
        findings->unchecked[i] = found->unchecked.texts[i].message;
    }
    findings->checkup = (onelock_checkup){
        .server = found->server,
        .lease_ms = found->lease / MILLISECOND,
        .warning_count = found->warnings.count,
        .warnings = findings->warnings,
        .excludes = found->excludes,
        .identity_count = found->identity.count,
        .identity = findings->identity,
        .unchecked_count = found->unchecked.count,
        .unchecked = findings->unchecked,
        .has_job_table = found->has_job_table,
    };
    return error_clear(error);
}

onelock_status onelock_examine(onelock_store *store, onelock_checkup **checkup, onelock_error *error)
{
    if (!checkup) {
        return error_set(error, ONELOCK_INVALID, "the `checkup` argument is NULL");
    }
    *checkup = NULL;
    use_mark use;
    onelock_status status = store_enter(store, &use, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    findings *findings = calloc(1, sizeof *findings);
    status = findings ? run_checkup(store, findings, error) : error_no_memory(error);
    store_leave(store, &use);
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
