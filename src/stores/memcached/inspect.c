/* Inspecting locks, and breaking them. */
#include "base/error.h"
#include "stores/memcached/store.h"

typedef struct inspection {
    driver_sink *sink;
    size_t waiters;
} inspection;

static void report_holder(operation *op, const reply *reply)
{
    const inspection *inspection = op->data;
    onelock_info info = {.key = op->request->name, .waiters = inspection->waiters};
    lock_value value;
    holder holder;
    if (!read_lock(op, reply, &value)) {
        info.held = info.foreign = reply->kind == REPLY_VALUE;
    } else if (*value.claim && holder_parse(value.holder, &holder)) {
        holder_describe(&holder, &info);
        info.held = true;
        info.since_ms = value.since * 1000;
        info.token = (uint64_t)value.token;
    }
    if (info.held) {
        info.remaining_ms = reply->seconds_left < 0 ? -1 : earlier(reply->seconds_left, INT32_MAX) * 1000;
    }
    inspection->sink->add(inspection->sink, &info);
}

static void count_waiters(operation *op, const reply *reply)
{
    waiter_list list;
    waiter_list_parse(reply->body, "", server_time(op->connection), &list);
    inspection *inspection = op->data;
    inspection->waiters = list.count;
    waiter_list_report(&list, inspection->sink);
    send_get(op, ITEM_LOCK, report_holder);
}

static void start_inspect(operation *op)
{
    send_get(op, ITEM_WAITERS, count_waiters);
}

onelock_status memcached_inspect(void *store, const char *name, driver_sink *sink, nanos deadline,
                                 onelock_error *error)
{
    return run_operation((operation){store, start_inspect, .data = &(inspection){.sink = sink}},
                         (driver_request){.name = name}, deadline, error);
}

typedef struct break_state {
    bool force;
    bool broken;
    uint64_t token;
} break_state;

static void end_break_if_done(operation *op, const reply *reply)
{
    ((break_state *)op->data)->broken = reply->kind == REPLY_DONE;
    restart_unless_done(op, reply);
}

static void break_if_held(operation *op, const reply *reply)
{
    break_state *state = op->data;
    lock_value value;
    if (read_lock(op, reply, &value)) {
        if (*value.claim) {
            state->token = (uint64_t)value.token;
            send_free(op, reply->cas, value.guarded_until, end_break_if_done);
        }
    } else if (reply->kind == REPLY_VALUE && state->force) {
        send_delete(op, ITEM_LOCK, reply->cas, end_break_if_done);
    } else if (reply->kind == REPLY_VALUE) {
        error_format(&op->request->result, ONELOCK_DENIED, 0,
                     KEY_FORMAT " is an item that onelock did not write, so it was not removed: "
                                "force the break if it is another client's lock",
                     op->request->name);
    }
}

static void start_break(operation *op)
{
    ((break_state *)op->data)->token = 0;
    send_get(op, ITEM_LOCK, break_if_held);
}

onelock_status memcached_break(void *store, const char *name, bool force, bool *broken, uint64_t *token,
                               nanos deadline, onelock_error *error)
{
    break_state state = {.force = force};
    onelock_status status = run_operation((operation){store, start_break, .data = &state},
                                          (driver_request){.name = name}, deadline, error);
    *broken = state.broken;
    *token = state.token;
    return status;
}
