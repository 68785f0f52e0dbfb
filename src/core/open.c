/* From a URL and a config to a store handle. */
#include "base/error.h"
#include "core/arguments.h"
#include "core/loader.h"
#include "core/store.h"
#include "core/store_choice.h"
#include "core/url_options.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

typedef struct duration_setting {
    const char *name;
    nanos fallback;
    nanos least;
    nanos most;
    const char *range;
} duration_setting;

static const duration_setting ttl_setting = {"ttl", 30 * SECOND, 100 * MILLISECOND, 30 * DAY, "100ms to 30d"};
static const duration_setting timeout_setting = {"timeout", 3 * SECOND, 10 * MILLISECOND, 3600 * SECOND,
                                                 "10ms to 1h"};

static onelock_status read_duration(const url *url, const duration_setting *setting, int64_t configured_ms,
                                    nanos *span, onelock_error *error)
{
    const char *text = url_get(url, setting->name);
    int64_t ms = setting->fallback / MILLISECOND;
    onelock_error why;
    if (text && onelock_parse_duration(text, &ms, &why) != ONELOCK_OK) {
        return error_set(error, ONELOCK_INVALID, "the URL's option %s: %s", setting->name, why.message);
    }
    ms = configured_ms ? configured_ms : ms;
    if (ms < setting->least / MILLISECOND || ms > setting->most / MILLISECOND) {
        return error_set(error, ONELOCK_INVALID, "the %s must be from %s, not %lld ms", setting->name,
                         setting->range, (long long)ms);
    }
    *span = ms * MILLISECOND;
    return ONELOCK_OK;
}

static onelock_status read_settings(onelock_store *store, const url *url, const onelock_config *config,
                                    onelock_error *error)
{
    nanos lease;
    nanos timeout;
    if (read_duration(url, &ttl_setting, config->ttl_ms, &lease, error) != ONELOCK_OK ||
        read_duration(url, &timeout_setting, config->timeout_ms, &timeout, error) != ONELOCK_OK) {
        return ONELOCK_INVALID;
    }
    const char *prefix = url_get(url, "prefix");
    store->prefix_length = prefix ? strlen(prefix) : 0;
    if (store->prefix_length > ONELOCK_PREFIX_MAX) {
        return error_set(error, ONELOCK_INVALID, "the URL's prefix is longer than %d bytes",
                         ONELOCK_PREFIX_MAX);
    }
    memcpy(store->prefix, prefix ? prefix : "", store->prefix_length);
    store->intervals = intervals_for(lease, timeout, store->driver->reach != REACH_NETWORK);
    store->in_memory = store->driver->reach == REACH_HANDLE;
    store->on_event = config->on_event;
    store->on_event_data = config->on_event_data;
    return ONELOCK_OK;
}

static XXH128_hash_t hash_pair(const char *name, const char *value)
{
    return XXH3_128bits_withSeed(value, strlen(value), XXH3_64bits(name, strlen(name)));
}

static void set_id(onelock_store *store, const url *url)
{
    /* With no password after it, the word before the @ may be Redis's password. */
    bool is_user = url->user && (url->password || strncmp(url->scheme, "postgres", strlen("postgres")) == 0);
    XXH128_hash_t sum = hash_pair(is_user ? url->user : "", url->shown);
    for (const url_option *option = url->options; option < url->options + url->option_count; option++) {
        if (strcmp(option->name, "ttl") != 0 && strcmp(option->name, "timeout") != 0 &&
            !strstr(option->name, "password")) {
            XXH128_hash_t hash = hash_pair(option->name, option->value);
            sum = (XXH128_hash_t){sum.low64 + hash.low64, sum.high64 + hash.high64};
        }
    }
    snprintf(store->id, sizeof store->id, "%016" PRIx64 "%016" PRIx64, sum.high64, sum.low64);
}

static onelock_status identify(onelock_store *store, onelock_error *error)
{
    handle_identity *identity = &store->identity;
    uint64_t random[3];
    if (getentropy(random, sizeof random) != 0) {
        return error_system(error, errno, "cannot get random bytes");
    }
    *identity = (handle_identity){{random[0], random[1]}, .pid = getpid()};
    snprintf(identity->id, sizeof identity->id, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    gethostname(identity->host_name, sizeof identity->host_name - 1);
    store->hash_seed = random[2];
    return ONELOCK_OK;
}

static onelock_status open_driver(onelock_store *store, const url *url, onelock_error *error)
{
    const char *password_file = url_get(url, "password_file");
    const char *in_query = url_get(url, "password");
    const char *in_front = url->password && *url->password ? url->password : NULL;
    if (!!password_file + !!in_query + !!in_front > 1) {
        return error_set(error, ONELOCK_INVALID, "the URL gives a password in two ways: keep one");
    }
    char *from_file = NULL;
    onelock_status status = password_file ? read_password_file(password_file, &from_file, error) : ONELOCK_OK;
    if (status != ONELOCK_OK) {
        return status;
    }
    const char *written = in_query ? in_query : in_front;
    driver_setup setup = {
        .url = url,
        .password = from_file ? from_file : written,
        .lease = store->intervals.lease,
        .timeout = store->intervals.timeout,
        .identity = &store->identity,
        .callbacks = &store->driver_callbacks,
    };
    status = store->driver->open(&setup, &store->driver_store, error);
    store->features = status == ONELOCK_OK ? store->driver->features(store->driver_store) : 0;
    if (from_file) {
        explicit_bzero(from_file, strlen(from_file));
        free(from_file);
    }
    return status;
}

static onelock_status open_url(onelock_store *store, const char *text, const onelock_config *config,
                               onelock_error *error)
{
    url url;
    onelock_status status = url_parse(text, &url, error);
    if (status == ONELOCK_OK) {
        url_translate_scheme(&url);
        status = load_driver(url.scheme, &store->driver, error);
    }
    if (status == ONELOCK_OK) {
        status = url_translate_options(&url, store->driver->options, error);
    }
    if (status == ONELOCK_OK) {
        set_id(store, &url);
        status = read_settings(store, &url, config, error);
    }
    if (status == ONELOCK_OK) {
        status = identify(store, error);
    }
    if (status == ONELOCK_OK) {
        status = open_driver(store, &url, error);
    }
    if (status == ONELOCK_INVALID && url.stray_at) {
        /* The message may quote a piece of a password. */
        error_format(error, status, 0,
                     "the URL is not valid, and has an @ after its host: in a password, write / as %%2F and "
                     "? as %%3F");
    }
    store->name = url.shown;
    url.shown = NULL;
    url_free(&url);
    return status;
}

onelock_status onelock_open(const char *url, const onelock_config *config, onelock_store **store,
                            onelock_error *error)
{
    if (!store) {
        return error_set(error, ONELOCK_INVALID, "the `store` argument is NULL");
    }
    *store = NULL;
    onelock_config known;
    onelock_status status = read_config(config, &known, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    onelock_store *made = store_new();
    if (!made) {
        return error_no_memory(error);
    }
    char *chosen;
    status = choose_store(url, &chosen, &made->origin, error);
    if (status == ONELOCK_OK) {
        status = open_url(made, chosen, &known, error);
        if (status != ONELOCK_OK && !url && error) {
            error_format(error, status, 0, "%s (the store comes from %s)", error->message, made->origin);
        }
    }
    free(chosen);
    if (status == ONELOCK_OK) {
        status = timer_thread_start(made, error);
        if (status != ONELOCK_OK) {
            store_close_driver(made);
        }
    }
    if (status != ONELOCK_OK) {
        store_free(made);
        return status;
    }
    *store = made;
    return error_clear(error);
}
