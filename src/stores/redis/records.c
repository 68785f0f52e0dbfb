/* Run-once records, as strings that expire. */
#include "stores/redis/store.h"

#include <stdlib.h>

static bool read_record(script_batch *batch, driver_request *request, const redisReply *reply)
{
    if (reply->type != REDIS_REPLY_ARRAY || reply->elements != 2) {
        return false;
    }
    const redisReply *value = reply->element[0];
    driver_record *record = batch->data;
    if (value->type != REDIS_REPLY_STRING) {
        return true;
    }
    *record = (driver_record){malloc(value->len + 1), value->len,
                              .keep = from_ms(later(reply->element[1]->integer, 0))};
    if (record->bytes) {
        memcpy(record->bytes, value->str, value->len);
    } else {
        (void)error_no_memory(&request->result);
    }
    return true;
}

onelock_status redis_get_record(void *store, const char *name, bool holding, driver_record *record,
                                nanos deadline, onelock_error *error)
{
    (void)holding;
    redis_keys keys;
    keys_of(name, &keys);
    script_batch batch = {store,          &script_get,
                          read_record,    .words = COMMAND("1", keys.result),
                          .data = record, .safe_on_replica = true};
    return batch_run_one(batch, name, deadline, error);
}

onelock_status redis_put_record(void *handle, const driver_request *holder, const driver_record *record,
                                nanos deadline, onelock_error *error)
{
    redis_store *store = handle;
    script_claim claim;
    script_claim_of(store->settings.identity, holder, &claim);
    char keep_ms[NUMBER_SIZE];
    write_number(keep_ms, later(record->keep / MILLISECOND, 1));
    script_batch batch = {store,
                          &script_put,
                          read_held_or_lost,
                          .words = COMMAND("2", claim.keys.lock, claim.keys.result, claim.field, keep_ms),
                          .payload = {record->bytes, record->size},
                          .needs_replicas = true};
    return batch_run_one(batch, holder->name, deadline, error);
}

static bool read_found(script_batch *batch, driver_request *request, const redisReply *reply)
{
    (void)request;
    *(bool *)batch->data = reply->integer > 0;
    return reply->type == REDIS_REPLY_INTEGER;
}

onelock_status redis_forget_record(void *store, const char *name, bool *found, nanos deadline,
                                   onelock_error *error)
{
    redis_keys keys;
    keys_of(name, &keys);
    *found = false;
    script_batch batch = {store, &script_forget, read_found, .words = COMMAND("1", keys.result),
                          .data = found};
    return batch_run_one(batch, name, deadline, error);
}

static bool read_time(script_batch *batch, driver_request *request, const redisReply *reply)
{
    (void)request;
    if (reply->type != REDIS_REPLY_ARRAY || reply->elements != 2) {
        return false;
    }
    int64_t seconds;
    int64_t microseconds;
    if (!cursor_number(&(cursor){reply->element[0]->str, reply->element[0]->len}, &seconds) ||
        !cursor_number(&(cursor){reply->element[1]->str, reply->element[1]->len}, &microseconds)) {
        return false;
    }
    *(int64_t *)batch->data = earlier(seconds, UINT32_MAX) * 1000 + microseconds / 1000;
    return true;
}

onelock_status redis_read_clock(void *store, const char *name, int64_t *unix_ms, nanos deadline,
                                onelock_error *error)
{
    redis_keys keys;
    keys_of(name, &keys);
    script_batch batch = {store, &script_clock, read_time, .words = COMMAND("1", keys.result),
                          .data = unix_ms};
    return batch_run_one(batch, name, deadline, error);
}
