#include "harness/checkup.h"

#include "harness/runner.h"

#define APPEND(lines, ...) snprintf((lines) + strlen(lines), sizeof(lines) - strlen(lines), __VA_ARGS__)

onelock_status checkup_of_url(const char *url, findings *found, onelock_error *error)
{
    onelock_store *store = open_url(url, NULL);
    onelock_checkup *checkup;
    onelock_status status = onelock_examine(store, &checkup, error);
    close_store(store);
    *found = (findings){0};
    if (status != ONELOCK_OK) {
        return status;
    }
    format_text(&found->server, "%s", checkup->server);
    found->lease_ms = checkup->lease_ms;
    found->warning_count = checkup->warning_count;
    for (size_t i = 0; i < checkup->warning_count; i++) {
        APPEND(found->warnings, "%s\n", checkup->warnings[i]);
    }
    found->unchecked_count = checkup->unchecked_count;
    for (size_t i = 0; i < checkup->unchecked_count; i++) {
        APPEND(found->unchecked, "%s\n", checkup->unchecked[i]);
    }
    for (size_t i = 0; i < checkup->identity_count; i++) {
        APPEND(found->identity, "%s=%s\n", checkup->identity[i].name, checkup->identity[i].value);
    }
    format_text(&found->excludes, "%s", checkup->excludes);
    onelock_checkup_free(checkup);
    return ONELOCK_OK;
}

bool warns_of(const char *url, const char *part)
{
    findings found;
    EXPECT(ONELOCK_OK, checkup_of_url(url, &found, &error));
    return found.warning_count > 0 && strstr(found.warnings, part);
}

findings findings_of(const char *url)
{
    findings found;
    EXPECT(ONELOCK_OK, checkup_of_url(url, &found, &error));
    return found;
}

void assert_sole_warning(findings found, const char *part)
{
    if (found.warning_count != 1 || !strstr(found.warnings, part)) {
        STOP("the warnings are not just one about \"%s\":\n%s", part, found.warnings);
    }
}
