/* Run-once records, as items that expire. */
#include "base/error.h"
#include "stores/memcached/store.h"

#include <stdlib.h>

static void copy_record(operation *op, const reply *reply)
{
    cursor value = reply->body;
    if (reply->kind != REPLY_VALUE) {
        return;
    }
    if (!cursor_skip(&value, VALUE_PREFIX)) {
        error_format(&op->request->result, ONELOCK_UNSUPPORTED, 0,
                     "the result of " KEY_FORMAT " is in a format that this version does not know",
                     op->request->name);
        return;
    }
    driver_record *record = op->data;
    *record = (driver_record){
        malloc(value.left + 1), value.left,
        .keep = reply->seconds_left < 0 ? NEVER : earlier(reply->seconds_left, INT32_MAX) * SECOND};
    if (record->bytes) {
        memcpy(record->bytes, value.at, value.left);
    } else {
        (void)error_no_memory(&op->request->result);
    }
}

static void start_get(operation *op)
{
    send_get(op, ITEM_RECORD, copy_record);
}

onelock_status memcached_get_record(void *store, const char *name, bool holding, driver_record *record,
                                    nanos deadline, onelock_error *error)
{
    (void)holding;
    return run_operation((operation){store, start_get, .data = record}, (driver_request){.name = name},
                         deadline, error);
}

/* The record's CAS value is read before the lock is checked. So a holder that loses its lock after the check
 * may still add a record, but never replaces that of the next holder. */
typedef struct put_state {
    const driver_record *record;
    int64_t cas;
} put_state;

static void put_if_held(operation *op, const reply *lock)
{
    const put_state *state = op->data;
    const driver_record *record = state->record;
    lock_value value;
    if (!read_lock(op, lock, &value) || !is_own_hold(op, &value)) {
        op->request->result.status = ONELOCK_LOST;
    } else if (record->bytes) {
        send_put(op, ITEM_RECORD, state->cas, record->keep, (cursor){VALUE_PREFIX, strlen(VALUE_PREFIX)},
                 (cursor){record->bytes, record->size}, restart_unless_done);
    } else if (state->cas) {
        send_delete(op, ITEM_RECORD, state->cas, restart_unless_done);
    }
}

static void save_record_cas(operation *op, const reply *record)
{
    ((put_state *)op->data)->cas = record->cas;
    send_get(op, ITEM_LOCK, put_if_held);
}

static void start_put(operation *op)
{
    send_get(op, ITEM_RECORD, save_record_cas);
}

onelock_status memcached_put_record(void *store, const driver_request *holder, const driver_record *record,
                                    nanos deadline, onelock_error *error)
{
    return run_operation((operation){store, start_put, .data = &(put_state){.record = record}}, *holder,
                         deadline, error);
}

static void save_found(operation *op, const reply *reply)
{
    *(bool *)op->data = reply->kind == REPLY_DONE;
}

static void start_forget(operation *op)
{
    send_delete(op, ITEM_RECORD, 0, save_found);
}

onelock_status memcached_forget_record(void *store, const char *name, bool *found, nanos deadline,
                                       onelock_error *error)
{
    return run_operation((operation){store, start_forget, .data = found}, (driver_request){.name = name},
                         deadline, error);
}

static void save_time(operation *op, const reply *reply)
{
    (void)reply;
    *(int64_t *)op->data = server_time(op->connection) * 1000;
}

/* Any command will do. It shows that the server whose time the connection knows is still there. */
static void start_clock(operation *op)
{
    send_get(op, ITEM_LOCK, save_time);
}

onelock_status memcached_read_clock(void *store, const char *name, int64_t *unix_ms, nanos deadline,
                                    onelock_error *error)
{
    return run_operation((operation){store, start_clock, .data = unix_ms}, (driver_request){.name = name},
                         deadline, error);
}
