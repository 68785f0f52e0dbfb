/* The driver of both SQL modules, which hands each call to the method that the URL chose. */
#include "stores/sql/store.h"

#include "base/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* After the quick polls, they are spaced out across the handle and across all waiting handles, so that a
 * crowd of waiters leaves the server time for other keys. */
#define POLL_FIRST (2 * MILLISECOND)
#define POLL_USUAL (25 * MILLISECOND)
#define POLL_SPACING (2 * MILLISECOND)
#define POLL_SLOWEST SECOND

nanos store_plan_poll(sql_store *store, uint32_t round)
{
    if (round <= QUICK_POLLS) {
        return POLL_FIRST * round;
    }
    nanos now = clock_now();
    nanos usual = POLL_USUAL + budget_crowd_delay(&store->budget);
    nanos at = earlier(later(store->last_poll + POLL_SPACING, now + usual), now + POLL_SLOWEST);
    store->last_poll = at;
    return at - now;
}

static const driver *calls_of(void *store)
{
    return &((sql_store *)store)->method->calls;
}

static void sql_close(void *handle)
{
    sql_store *store = handle;
    store->method->stop(store);
    pool_close(&store->pool);
    pthread_mutex_destroy(&store->listeners_mutex);
    pthread_mutex_destroy(&store->budget.mutex);
    schema_free(store->schema);
    settings_drop(store->settings);
    free(store);
}

static onelock_status read_settings(const driver_setup *setup, sql_settings **settings, onelock_error *error)
{
    *settings = settings_new();
    if (!*settings) {
        return error_no_memory(error);
    }
    onelock_status status = the_dialect.configure(setup, *settings, error);
    return status == ONELOCK_OK && (*settings)->out_of_memory ? error_no_memory(error) : status;
}

static onelock_status sql_open(const driver_setup *setup, void **handle, onelock_error *error)
{
    const char *chosen = url_get(setup->url, "method");
    int choice = chosen ? choice_index(chosen, (const char *[]){"native", "table", NULL}) : 0;
    if (choice < 0) {
        return error_set(error, ONELOCK_INVALID, "the URL's method must be native or table, not \"%.40s\"",
                         chosen);
    }
    uint64_t random[2];
    if (getentropy(random, sizeof random) != 0) {
        return error_system(error, errno, "cannot get random bytes");
    }
    const sql_method *method = choice == 0 ? &native_method : &table_method;
    sql_store *store = calloc(1, method->size);
    if (!store) {
        return error_no_memory(error);
    }
    onelock_status status = read_settings(setup, &store->settings, error);
    if (status == ONELOCK_OK) {
        status = schema_write(&store->schema, store->settings->scope.schema, error);
    }
    if (status != ONELOCK_OK) {
        schema_free(store->schema);
        settings_drop(store->settings);
        free(store);
        return status;
    }
    store->method = method;
    store->host = setup->callbacks;
    store->lease = setup->lease;
    store->timeout = setup->timeout;
    store->pid = setup->identity->pid;
    snprintf(store->host_name, sizeof store->host_name, "%s", setup->identity->host_name);
    snprintf(store->handle, sizeof store->handle, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    pthread_mutex_init(&store->listeners_mutex, NULL);
    pthread_mutex_init(&store->budget.mutex, NULL);
    pool_init(&store->pool, store);
    status = method->start(store, error);
    if (status != ONELOCK_OK) {
        sql_close(store);
        return status;
    }
    *handle = store;
    return ONELOCK_OK;
}

static unsigned sql_features(const void *store)
{
    if (((const sql_store *)store)->method == &native_method) {
        return ONELOCK_WAKES | ONELOCK_QUEUES | ONELOCK_GUARDS_RESULTS;
    }
    return ALL_FEATURES & ~(unsigned)(ONELOCK_QUEUES | (the_dialect.relay_releases ? 0 : ONELOCK_WAKES));
}

static void sql_take(void *store, driver_request *requests, size_t count, nanos deadline)
{
    budget_take(store, calls_of(store)->take, requests, count, deadline);
}

static void sql_renew(void *store, driver_request *requests, size_t count, nanos deadline)
{
    calls_of(store)->renew(store, requests, count, deadline);
}

static void sql_release(void *store, driver_request *requests, size_t count, nanos deadline)
{
    calls_of(store)->release(store, requests, count, deadline);
}

static onelock_status sql_inspect(void *store, const char *name, driver_sink *sink, nanos deadline,
                                  onelock_error *error)
{
    return calls_of(store)->inspect(store, name, sink, deadline, error);
}

static onelock_status sql_list(void *store, const char *prefix, bool force, driver_sink *sink,
                               onelock_error *error)
{
    return calls_of(store)->list(store, prefix, force, sink, error);
}

static onelock_status sql_break(void *store, const char *name, bool force, bool *broken, uint64_t *token,
                                nanos deadline, onelock_error *error)
{
    return calls_of(store)->break_hold(store, name, force, broken, token, deadline, error);
}

static int sql_anchor(void *store, uint64_t serial)
{
    const driver *calls = calls_of(store);
    return calls->anchor ? calls->anchor(store, serial) : -1;
}

static const char *sql_definition(const void *store)
{
    return schema_publish(((const sql_store *)store)->schema);
}

__attribute__((visibility("default"))) const driver onelock_driver = {
    .abi = DRIVER_ABI,
    .reach = REACH_NETWORK,
    .options = dialect_options,
    .open = sql_open,
    .close = sql_close,
    .features = sql_features,
    .checkup = sql_examine,
    .take = sql_take,
    .renew = sql_renew,
    .release = sql_release,
    .inspect = sql_inspect,
    .list = sql_list,
    .break_hold = sql_break,
    .get_record = results_get,
    .put_record = results_put,
    .forget_record = results_forget,
    .anchor = sql_anchor,
    .sql_admin = &(const sql_admin){sql_definition, rows_add, rows_switch, rows_list},
    .job_table = sql_job_table,
};
