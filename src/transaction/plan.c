#include "transaction/plan.h"

#include "base/error.h"
#include "base/sha256.h"
#include "core/arguments.h"
#include "core/store.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_TIMEOUT_MS = 10000
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

static onelock_status plan_names(plan *plan, const onelock_transaction_options *options, onelock_error *error)
{
    const char *prefix = options->prefix ? options->prefix : "";
    if (strlen(prefix) > ONELOCK_PREFIX_MAX) {
        return error_set(error, ONELOCK_INVALID, "the prefix is longer than %d bytes", ONELOCK_PREFIX_MAX);
    }
    if ((options->key && check_key(options->key, error) != ONELOCK_OK) ||
        ((options->keys || options->key_count) &&
         check_keys(options->keys, options->key_count, error) != ONELOCK_OK)) {
        return ONELOCK_INVALID;
    }
    plan->has_prefix = options->prefix != NULL;
    memcpy(plan->prefix, prefix, strlen(prefix) + 1);
    plan->names = calloc(options->key_count + 1, sizeof *plan->names);
    if (!plan->names) {
        return error_no_memory(error);
    }
    plan->name_count = options->key_count + (options->key != NULL);
    for (size_t i = 0; i < plan->name_count; i++) {
        snprintf(plan->names[i], sizeof *plan->names, "%s%s", prefix,
                 options->keys && i < options->key_count ? options->keys[i] : options->key);
    }
    qsort(plan->names, plan->name_count, sizeof *plan->names, compare_names);
    return ONELOCK_OK;
}

static onelock_status plan_row(plan *plan, const onelock_transaction_options *options, onelock_error *error)
{
    if (!options->row) {
        bool needs_row =
            !plan->name_count || options->stripes || options->stripe_key || options->insist_on_row;
        return needs_row ? error_set(error, ONELOCK_INVALID,
                                     plan->name_count ? "the options name no row"
                                                      : "the options name no key and no row")
                         : ONELOCK_OK;
    }
    if (!options->stripes != !options->stripe_key || options->stripes > ONELOCK_STRIPES_MAX) {
        return error_set(error, ONELOCK_INVALID, "a striped row needs a stripe_key and 1 to %d stripes",
                         ONELOCK_STRIPES_MAX);
    }
    size_t stripe =
        options->stripes ? (size_t)(sha256_first_64_bits(options->stripe_key) % options->stripes) : 0;
    int length = options->stripes ? snprintf(plan->row, sizeof plan->row, "%s#%zu", options->row, stripe)
                                  : snprintf(plan->row, sizeof plan->row, "%s", options->row);
    if (!*options->row || length > ONELOCK_KEY_MAX) {
        return error_set(error, ONELOCK_INVALID, "a row's name is 1 to %d bytes", ONELOCK_KEY_MAX);
    }
    plan->needs_row = options->insist_on_row || !plan->name_count;
    return ONELOCK_OK;
}

onelock_status plan_make(plan *plan, const onelock_transaction_options *given, onelock_error *error)
{
    *plan = (struct plan){0};
    onelock_transaction_options options = {0};
    onelock_status status =
        given ? read_sized_struct(given, &options, sizeof options, "ONELOCK_TRANSACTION_OPTIONS", error)
              : ONELOCK_OK;
    if (status != ONELOCK_OK) {
        return status;
    }
    if (options.wait_ms < ONELOCK_FOREVER || options.max_hold_ms < 0 || options.timeout_ms < 0) {
        return error_set(error, ONELOCK_INVALID, "wait_ms, max_hold_ms or timeout_ms is negative");
    }
    plan->wait_deadline =
        options.wait_ms == ONELOCK_FOREVER ? NEVER : after(clock_now(), from_ms(options.wait_ms));
    plan->store = options.store;
    plan->max_hold = from_ms(options.max_hold_ms);
    plan->timeout = from_ms(options.timeout_ms ? options.timeout_ms : DEFAULT_TIMEOUT_MS);
    status = plan_names(plan, &options, error);
    return status == ONELOCK_OK ? plan_row(plan, &options, error) : status;
}

onelock_status plan_apply_store(plan *plan, const database_identity *database, onelock_error *error)
{
    const char *prefix = plan->store->prefix;
    if (plan->has_prefix && strcmp(plan->prefix, prefix) != 0) {
        return error_set(
            error, ONELOCK_INVALID,
            "the options have the prefix \"%s\", and their store has \"%s\": remove the options' prefix",
            plan->prefix, prefix);
    }
    /* A common prefix keeps their order. */
    size_t length = plan->has_prefix ? 0 : strlen(prefix);
    for (size_t i = 0; i < plan->name_count; i++) {
        memmove(plan->names[i] + length, plan->names[i], strlen(plan->names[i]) + 1);
        memcpy(plan->names[i], prefix, length);
    }
    memcpy(plan->row_schema, database->row_schema, sizeof plan->row_schema);
    return ONELOCK_OK;
}

void plan_free(plan *plan)
{
    free(plan->names);
}
