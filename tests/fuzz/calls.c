#include "fuzz/fuzz.h"

#define KEY "key"
#define TIMEOUT (50 * MILLISECOND)

static void ignore_wake(driver_callbacks *callbacks, const char *name, size_t length, nanos delay)
{
    (void)callbacks, (void)name, (void)length, (void)delay;
}

void *driver_open(const driver *driver, const char *text)
{
    static driver_callbacks callbacks = {.wake = ignore_wake};
    static const handle_identity identity = {{1, 2}, .pid = 1, .host_name = "host"};
    url url;
    void *store = NULL;
    onelock_error error;
    if (url_parse(text, &url, &error) == ONELOCK_OK) {
        driver->open(&(driver_setup){&url, url.password, 30 * SECOND, TIMEOUT, &identity, &callbacks}, &store,
                     &error);
    }
    url_free(&url);
    return store;
}

static void read_info(driver_sink *sink, const onelock_info *info)
{
    (void)sink;
    char copy[2];
    snprintf(copy, sizeof copy, "%s%s%s", info->key, info->host ? info->host : "",
             info->label ? info->label : "");
}

static void read_claim(driver_sink *sink, bool holds, const onelock_claim *claim)
{
    (void)holds;
    read_info(sink, &(onelock_info){.key = "", .host = claim->host, .label = claim->label});
}

static onelock_status get_record(const driver *driver, void *store, nanos deadline, onelock_error *error)
{
    driver_record record = {0};
    onelock_status status = driver->get_record(store, KEY, true, &record, deadline, error);
    if (record.bytes) {
        ENSURE(record.keep >= 0);
        memset(record.bytes, 0, record.size);
    }
    free(record.bytes);
    return status;
}

void driver_call(const driver *driver, void *store, cursor name)
{
    driver_request request = {KEY,
                              strlen(KEY),
                              "label",
                              .serial = 1,
                              .mode = {HOLD_EXCLUSIVE, 0},
                              .round = 2,
                              .poll_after = NEVER,
                              .lease = 30 * SECOND};
    onelock_error *error = &request.result;
    driver_sink sink = {read_info, read_claim};
    nanos deadline = clock_now() + TIMEOUT;
    onelock_status status = ONELOCK_OK;
    bool found;
    if (cursor_equals(name, "take") || cursor_equals(name, "wait")) {
        /* A driver that wakes its waiters would start a thread to listen. */
        request.queue = cursor_equals(name, "wait") && !(driver->features(store) & ONELOCK_WAKES);
        driver->take(store, &request, 1, deadline);
        ENSURE(error->status != ONELOCK_OK || (request.token > 0 && request.token <= INT64_MAX));
    } else if (cursor_equals(name, "renew") || cursor_equals(name, "release")) {
        request.token = 1;
        (cursor_equals(name, "renew") ? driver->renew : driver->release)(store, &request, 1, deadline);
    } else if (cursor_equals(name, "inspect")) {
        status = driver->inspect(store, KEY, &sink, deadline, error);
    } else if (cursor_equals(name, "list") && driver->features(store) & ONELOCK_LISTS) {
        status = driver->list(store, "", true, &sink, error);
    } else if (cursor_equals(name, "break")) {
        status = driver->break_hold(store, KEY, false, &found, &request.token, deadline, error);
    } else if (cursor_equals(name, "get")) {
        status = get_record(driver, store, deadline, error);
    } else if (cursor_equals(name, "put")) {
        request.token = 1;
        status =
            driver->put_record(store, &request, &(driver_record){"bytes", 5, DAY, false}, deadline, error);
    } else if (cursor_equals(name, "forget")) {
        status = driver->forget_record(store, KEY, &found, deadline, error);
    } else if (cursor_equals(name, "examine")) {
        status = driver->checkup(store, &(driver_checkup){.lease = request.lease}, error);
    }
    ENSURE(status == ONELOCK_OK || status == ONELOCK_LOST || *error->message);
}
