/* Run-once records, as items that expire. */
#include "base/error.h"
#include "stores/memcached/memcached.h"

#include <stdlib.h>

static void copy_record(errand *errand, const reply *reply)
{
    cursor value = reply->body;
    if (reply->kind != REPLY_VALUE) {
        return;
    }
    if (!cursor_skip(&value, ITEM_MARK)) {
        error_format(&errand->request->result, ONELOCK_UNSUPPORTED, 0,
                     "the result of " KEY_FORMAT " is in a format that this version does not know",
                     errand->request->name);
        return;
    }
    driver_record *record = errand->data;
    *record = (driver_record){
        malloc(value.left + 1), value.left,
        .keep = reply->seconds_left < 0 ? NEVER : earlier(reply->seconds_left, INT32_MAX) * SECOND};
    if (record->bytes) {
        memcpy(record->bytes, value.at, value.left);
    } else {
        (void)error_no_memory(&errand->request->result);
    }
}

static void begin_get(errand *errand, const reply *none)
{
    (void)none;
    ask_get(errand, ITEM_RESULT, copy_record);
}

onelock_status memcached_get_record(void *store, const char *name, bool holding, driver_record *record,
                                    nanos deadline, onelock_error *error)
{
    (void)holding;
    return run_errand(store, (errand_plan){begin_get, .data = record}, (driver_request){.name = name},
                      deadline, error);
}

/* The record's CAS value is read before the lock is checked. So a winner that loses its lock after the check
 * may still add a record, but never replaces its successor's. */
typedef struct putting {
    const driver_record *record;
    int64_t cas;
} putting;

static step_fn put_unless_done;

static void put_if_held(errand *errand, const reply *lock)
{
    const putting *putting = errand->data;
    const driver_record *record = putting->record;
    lock_value value;
    if (!read_lock(errand, lock, &value) || !is_own_hold(errand, &value)) {
        errand->request->result.status = ONELOCK_LOST;
    } else if (record->bytes) {
        ask_put(errand, ITEM_RESULT, putting->cas, record->keep, (cursor){ITEM_MARK, strlen(ITEM_MARK)},
                (cursor){record->bytes, record->size}, put_unless_done);
    } else if (putting->cas) {
        ask_delete(errand, ITEM_RESULT, putting->cas, put_unless_done);
    }
}

static void note_cas(errand *errand, const reply *record)
{
    ((putting *)errand->data)->cas = record->cas;
    ask_get(errand, ITEM_LOCK, put_if_held);
}

static void put_unless_done(errand *errand, const reply *reply)
{
    if (!reply || reply->kind != REPLY_DONE) {
        ask_get(errand, ITEM_RESULT, note_cas);
    }
}

onelock_status memcached_put_record(void *store, const driver_request *holder, const driver_record *record,
                                    nanos deadline, onelock_error *error)
{
    return run_errand(store, (errand_plan){put_unless_done, .data = &(putting){.record = record}}, *holder,
                      deadline, error);
}

static void note_found(errand *errand, const reply *reply)
{
    *(bool *)errand->data = reply->kind == REPLY_DONE;
}

static void begin_forget(errand *errand, const reply *none)
{
    (void)none;
    ask_delete(errand, ITEM_RESULT, 0, note_found);
}

onelock_status memcached_forget_record(void *store, const char *name, bool *found, nanos deadline,
                                       onelock_error *error)
{
    return run_errand(store, (errand_plan){begin_forget, .data = found}, (driver_request){.name = name},
                      deadline, error);
}
