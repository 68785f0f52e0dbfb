#include "core/arguments.h"

#include "base/error.h"

#include <string.h>

/* No struct will grow to this, so a larger size means that the member was never set. */
enum {
    STRUCT_SIZE_MAX = 4096
};

onelock_status check_key(const char *key, onelock_error *error)
{
    if (!key || !*key) {
        return error_set(error, ONELOCK_INVALID, "the key is empty");
    }
    size_t length = strlen(key);
    if (length > ONELOCK_KEY_MAX) {
        return error_set(error, ONELOCK_INVALID, "the key is too long: %zu bytes, and the limit is %d",
                         length, ONELOCK_KEY_MAX);
    }
    return ONELOCK_OK;
}

onelock_status check_keys(const char *const *keys, size_t count, onelock_error *error)
{
    if (!keys || count == 0 || count > ONELOCK_KEYS_MAX) {
        return error_set(error, ONELOCK_INVALID, "one call takes 1 to %d keys, not %zu", ONELOCK_KEYS_MAX,
                         keys ? count : 0);
    }
    onelock_status status = ONELOCK_OK;
    for (size_t i = 0; i < count && status == ONELOCK_OK; i++) {
        status = check_key(keys[i], error);
    }
    return status;
}

onelock_status read_sized_struct(const void *given, void *known, size_t known_size, const char *macro,
                                 onelock_error *error)
{
    size_t size = *(const size_t *)given;
    if (size < sizeof size || size > STRUCT_SIZE_MAX) {
        return error_set(error, ONELOCK_INVALID, "the struct's size member is not set: make it with %s(...)",
                         macro);
    }
    for (size_t i = known_size; i < size; i++) {
        if (((const char *)given)[i]) {
            return error_set(error, ONELOCK_UNSUPPORTED, "%s sets a member that onelock %s does not know",
                             macro, ONELOCK_VERSION);
        }
    }
    memset(known, 0, known_size);
    memcpy(known, given, size < known_size ? size : known_size);
    return ONELOCK_OK;
}

onelock_status check_label(const char *text, const char *what, onelock_error *error)
{
    if (text && strlen(text) > ONELOCK_LABEL_MAX) {
        return error_set(error, ONELOCK_INVALID, "the %s is longer than %d bytes", what, ONELOCK_LABEL_MAX);
    }
    return ONELOCK_OK;
}

onelock_status read_options(const onelock_options *given, onelock_options *options, onelock_error *error)
{
    static const onelock_options defaults;
    if (!given || given->size == sizeof *given) {
        *options = given ? *given : defaults;
    } else {
        onelock_status status = read_sized_struct(given, options, sizeof *options, "ONELOCK_OPTIONS", error);
        if (status != ONELOCK_OK) {
            return status;
        }
    }
    if (options->wait_ms < ONELOCK_FOREVER) {
        return error_set(error, ONELOCK_INVALID, "wait_ms is negative, and not ONELOCK_FOREVER");
    }
    if (options->max_hold_ms < 0) {
        return error_set(error, ONELOCK_INVALID, "max_hold_ms is negative; 0 is no limit");
    }
    if (options->min_hold_ms < 0 ||
        options->min_hold_ms > (options->max_hold_ms ? options->max_hold_ms : DURATION_MAX_MS) ||
        options->min_hold_ms > DURATION_MAX_MS) {
        return error_set(error, ONELOCK_INVALID,
                         "min_hold_ms must be from 0 to 3650 days, and not more than max_hold_ms");
    }
    if (options->permits > ONELOCK_PERMITS_MAX) {
        return error_set(error, ONELOCK_INVALID, "a key has at most %d permits", ONELOCK_PERMITS_MAX);
    }
    if (options->shared && options->permits) {
        return error_set(error, ONELOCK_INVALID, "a hold is shared or has permits, not both");
    }
    onelock_status status = check_label(options->label, "label", error);
    return status == ONELOCK_OK ? check_label(options->owner, "owner's name", error) : status;
}

onelock_status read_once_options(const onelock_once_options *given, onelock_once_options *options,
                                 onelock_error *error)
{
    *options = (onelock_once_options){0};
    onelock_status status =
        given ? read_sized_struct(given, options, sizeof *options, "ONELOCK_ONCE_OPTIONS", error)
              : ONELOCK_OK;
    if (status != ONELOCK_OK) {
        return status;
    }
    if (options->wait_ms < ONELOCK_NO_WAIT || options->max_hold_ms < 0 || options->probe_interval_ms < 0 ||
        options->probe_tries < 0) {
        return error_set(error, ONELOCK_INVALID,
                         "wait_ms, max_hold_ms, probe_interval_ms or probe_tries is negative");
    }
    if (options->keep_ms < 0 || options->keep_ms > DURATION_MAX_MS || options->every_ms < 0 ||
        options->every_ms > DURATION_MAX_MS) {
        return error_set(error, ONELOCK_INVALID, "keep_ms and every_ms must be from 0 to 3650 days");
    }
    if (options->every_ms && (options->wait_ms || options->keep_ms || options->fingerprint ||
                              options->at_most_once || options->probe)) {
        return error_set(error, ONELOCK_INVALID,
                         "`every` cannot be combined with a wait, keep, fingerprint, at-most-once or probe");
    }
    if (options->fingerprint && strlen(options->fingerprint) > ONELOCK_KEY_MAX) {
        return error_set(error, ONELOCK_INVALID, "the fingerprint is longer than %d bytes: give a hash of it",
                         ONELOCK_KEY_MAX);
    }
    return check_label(options->label, "label", error);
}

onelock_status read_config(const onelock_config *given, onelock_config *config, onelock_error *error)
{
    *config = (onelock_config){0};
    return given ? read_sized_struct(given, config, sizeof *config, "ONELOCK_CONFIG", error) : ONELOCK_OK;
}
