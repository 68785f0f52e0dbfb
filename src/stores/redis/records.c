/* Run-once records, as strings that expire. */
#include "base/error.h"
#include "stores/redis/redis.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct errand {
    const char *name;
    const char *const *words;
    driver_record *record; /* to fill in; or NULL for a script that returns a number */
    long long number;
    onelock_status status;
    onelock_error *error;
} errand;

static const char *name_errand(const script_batch *batch, size_t index)
{
    return ((const errand *)batch->items)[index].name;
}

static void ask(script_batch *batch, size_t index)
{
    batch_add(batch, ((const errand *)batch->items)[index].words);
}

static onelock_status copy_record(const redisReply *reply, driver_record *record, onelock_error *error)
{
    const redisReply *value = reply->element[0];
    if (value->type != REDIS_REPLY_STRING) {
        return ONELOCK_OK;
    }
    *record = (driver_record){malloc(value->len + 1), value->len,
                              .keep = from_ms(later(reply->element[1]->integer, 0))};
    if (!record->bytes) {
        return error_no_memory(error);
    }
    memcpy(record->bytes, value->str, value->len);
    return ONELOCK_OK;
}

static void answer(script_batch *batch, size_t index, const redisReply *reply)
{
    errand *errand = (struct errand *)batch->items + index;
    if (reply && errand->record && reply->type == REDIS_REPLY_ARRAY && reply->elements == 2) {
        errand->status = copy_record(reply, errand->record, errand->error);
    } else if (reply && !errand->record && reply->type == REDIS_REPLY_INTEGER) {
        errand->number = reply->integer;
        if (errand->number && batch->unconfirmed) {
            errand->status = error_copy(errand->error, batch->unconfirmed);
        }
    } else {
        errand->status = batch_explain(batch, reply, errand->error);
    }
}

onelock_status redis_get_record(void *store, const char *name, bool holding, driver_record *record,
                                nanos deadline, onelock_error *error)
{
    (void)holding;
    redis_keys keys;
    keys_of(name, &keys);
    errand errand = {name, (const char *[]){"1", keys.result, NULL}, record, .error = error};
    static const script_kind get = {&script_get, name_errand, ask, answer, .may_go_first = true};
    batch_run(&(script_batch){store, &get, &errand, .count = 1}, deadline);
    return errand.status;
}

onelock_status redis_put_record(void *store, const driver_request *holder, const driver_record *record,
                                nanos deadline, onelock_error *error)
{
    wording words;
    word_request(store, holder, &words);
    char keep_ms[24];
    snprintf(keep_ms, sizeof keep_ms, "%lld", (long long)later(record->keep / MILLISECOND, 1));
    errand errand = {
        holder->name,
        (const char *[]){"2", words.keys.lock, words.keys.result, word_field(holder, &words), keep_ms, NULL},
        .error = error};
    static const script_kind put = {&script_put, name_errand, ask, answer, .confirmed = true};
    batch_run(&(script_batch){store, &put, &errand, 1, record->bytes, .payload_size = record->size},
              deadline);
    return errand.status == ONELOCK_OK && errand.number != 1 ? ONELOCK_LOST : errand.status;
}

onelock_status redis_forget_record(void *store, const char *name, bool *found, nanos deadline,
                                   onelock_error *error)
{
    redis_keys keys;
    keys_of(name, &keys);
    errand errand = {name, (const char *[]){"1", keys.result, NULL}, .error = error};
    static const script_kind forget = {&script_forget, name_errand, ask, answer, .confirmed = false};
    batch_run(&(script_batch){store, &forget, &errand, .count = 1}, deadline);
    *found = errand.number > 0;
    return errand.status;
}
