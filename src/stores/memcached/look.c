/* Looking at locks, and breaking them. */
#include "base/error.h"
#include "stores/memcached/memcached.h"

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
