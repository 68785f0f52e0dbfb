/* Looking at the server and at its locks, and breaking them. */
#include "base/error.h"
#include "stores/memcached/memcached.h"

#include <inttypes.h>
#include <stdio.h>

static cursor statistic(const reply *stats, const char *name)
{
    return reply_statistic(stats->body.at, stats->body.left, name);
}

static void check_statistics(const reply *stats, driver_checkup *checkup)
{
    cursor version = statistic(stats, "version");
    snprintf(checkup->server, sizeof checkup->server, "memcached %.*s", (int)version.left, version.at);
    cursor evictions = statistic(stats, "evictions");
    int64_t count;
    if (cursor_number(&evictions, &count) && count > 0) {
        checkup_warn(checkup,
                     "memcached has evicted %" PRId64
                     " items, and any may have been a lock or a result: give "
                     "locks a server of their own",
                     count);
    }
}

static void check_settings(const reply *settings, driver_checkup *checkup)
{
    if (cursor_equals(statistic(settings, "evictions"), "on")) {
        checkup_warn(checkup,
                     "memcached evicts items when it is full, and an evicted lock lets a second holder "
                     "in: start it with -M");
    }
    if (cursor_equals(statistic(settings, "cas_enabled"), "no")) {
        checkup_warn(checkup, "memcached has CAS turned off, so no lock can be taken: start it without -C");
    }
    cursor item_size = statistic(settings, "item_size_max");
    int64_t size;
    if (cursor_number(&item_size, &size) && size < RECORD_SIZE_MAX + 1024) {
        checkup_warn(checkup,
                     "memcached stores at most %" PRId64
                     " bytes in an item, so a large result cannot be kept: "
                     "start it with -I 1m",
                     size);
    }
}

onelock_status memcached_examine(void *handle, driver_checkup *checkup, onelock_error *error)
{
    memcached_store *store = handle;
    nanos deadline = clock_now() + store->timeout;
    memcached_link *link;
    onelock_status status = pool_borrow(&store->pool, false, deadline, &link, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    checkup->lease = seconds_for(store->lease) * SECOND;
    link_text(link, "stats\r\nstats settings\r\n");
    status = link_flush(link, deadline, error);
    void (*const checks[])(const reply *, driver_checkup *) = {check_statistics, check_settings};
    for (size_t i = 0; i < 2 && status == ONELOCK_OK; i++) {
        reply reply;
        status = link_read(link, &reply, deadline, error);
        if (status == ONELOCK_OK) {
            checks[i](&reply, checkup);
        }
    }
    pool_return(&store->pool, link, status == ONELOCK_OK);
    return status;
}

typedef struct inspection {
    driver_sink *sink;
    size_t waiters;
} inspection;

static void report_holder(errand *errand, const reply *reply)
{
    const inspection *inspection = errand->data;
    onelock_info info = {.key = errand->request->name, .waiters = inspection->waiters};
    lock_value value;
    if (!read_lock(errand, reply, &value)) {
        info.held = info.foreign = reply->kind == REPLY_VALUE;
    } else if (*value.claim) {
        info.held = true;
        info.host = value.host;
        info.pid = value.pid;
        info.label = value.label;
        info.since_ms = value.since * 1000;
        info.token = (uint64_t)value.token;
    }
    if (info.held) {
        info.remaining_ms = reply->seconds_left < 0 ? -1 : earlier(reply->seconds_left, INT32_MAX) * 1000;
    }
    inspection->sink->add(inspection->sink, &info);
}

static void count_waiters(errand *errand, const reply *reply)
{
    waiter_list list;
    waiter_list_parse(reply->body.at, reply->body.left, "", link_server_time(errand->link), &list);
    ((inspection *)errand->data)->waiters = list.count;
    ask_get(errand, ITEM_LOCK, report_holder);
}

static void begin_inspection(errand *errand, const reply *none)
{
    (void)none;
    ask_get(errand, ITEM_WAITERS, count_waiters);
}

onelock_status memcached_inspect(void *store, const char *name, driver_sink *sink, nanos deadline,
                                 onelock_error *error)
{
    return run_errand(store, (errand_plan){begin_inspection, .data = &(inspection){.sink = sink}},
                      (driver_request){.name = name}, deadline, error);
}

typedef struct breaking {
    bool force;
    bool broken;
    uint64_t token;
} breaking;

static step_fn break_if_held;

static void break_unless_done(errand *errand, const reply *reply)
{
    breaking *breaking = errand->data;
    breaking->broken = reply && reply->kind == REPLY_DONE;
    if (!breaking->broken) {
        breaking->token = 0;
        ask_get(errand, ITEM_LOCK, break_if_held);
    }
}

static void break_if_held(errand *errand, const reply *reply)
{
    breaking *breaking = errand->data;
    lock_value value;
    if (read_lock(errand, reply, &value)) {
        if (*value.claim) {
            breaking->token = (uint64_t)value.token;
            ask_free(errand, reply->cas, value.guarded_until, break_unless_done);
        }
    } else if (reply->kind == REPLY_VALUE && breaking->force) {
        ask_delete(errand, ITEM_LOCK, reply->cas, break_unless_done);
    } else if (reply->kind == REPLY_VALUE) {
        error_format(&errand->request->result, ONELOCK_DENIED, 0,
                     KEY_FORMAT
                     " is an item that onelock did not write, and was left alone: force the break if "
                     "it is another client's lock",
                     errand->request->name);
    }
}

onelock_status memcached_break(void *store, const char *name, bool force, bool *broken, uint64_t *token,
                               nanos deadline, onelock_error *error)
{
    breaking breaking = {.force = force};
    onelock_status status = run_errand(store, (errand_plan){break_unless_done, .data = &breaking},
                                       (driver_request){.name = name}, deadline, error);
    *broken = breaking.broken;
    *token = breaking.token;
    return status;
}
