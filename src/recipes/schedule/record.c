#include "recipes/schedule/record.h"

#include "base/error.h"
#include "core/store.h"

#include <limits.h>
#include <stdlib.h>

enum {
    FORMAT_VERSION = 1
};

void append_text_field(buffer *out, const char *text)
{
    buffer_append(out, text, strlen(text) + 1);
}

void append_number_field(buffer *out, int64_t number)
{
    buffer_append_number(out, number);
    append_text_field(out, "");
}

bool read_number_field(cursor *text, int64_t *number)
{
    cursor field = cursor_field(text, '\0');
    if (cursor_equals(field, "-1")) {
        *number = -1;
        return true;
    }
    return cursor_number(&field, number) && !field.left;
}

bool read_text_field(cursor *text, char *out, size_t capacity)
{
    return text->left && cursor_copy(cursor_field(text, '\0'), out, capacity);
}

onelock_status write_fields(const onelock_lock *lock, record_state state, buffer *fields, nanos keep,
                            retry_limits limits, onelock_error *error)
{
    record whole = {state, keep, keep, .result = fields->bytes, .size = fields->size};
    driver_record stored = {0};
    onelock_status status = fields->failed ? error_no_memory(error) : record_encode(&whole, &stored, error);
    if (status == ONELOCK_OK) {
        stored.durable = true;
        status = record_put(lock, &stored, limits, error);
    }
    free(stored.bytes);
    buffer_free(fields);
    return status;
}

static void append_run(buffer *out, const stored_run *stored)
{
    const onelock_run *run = &stored->run;
    const onelock_missed *missed = &run->missed_before;
    const int64_t numbers[] = {run->state,      run->exit_status, run->attempt,   run->scheduled_ms,
                               run->started_ms, run->duration_ms, run->pid,       stored->token,
                               missed->count,   missed->first_ms, missed->last_ms};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        append_number_field(out, numbers[i]);
    }
    append_text_field(out, stored->host);
    append_text_field(out, stored->message);
}

static bool parse_run(cursor *text, stored_run *stored)
{
    onelock_run *run = &stored->run;
    onelock_missed *missed = &run->missed_before;
    int64_t state = 0;
    int64_t exit_status = 0;
    int64_t attempt = 0;
    int64_t *const numbers[] = {&state,           &exit_status,      &attempt,        &run->scheduled_ms,
                                &run->started_ms, &run->duration_ms, &run->pid,       &stored->token,
                                &missed->count,   &missed->first_ms, &missed->last_ms};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        if (!read_number_field(text, numbers[i])) {
            return false;
        }
    }
    run->state = (onelock_run_state)state;
    run->exit_status = (int)exit_status;
    run->attempt = (int32_t)attempt;
    return state >= ONELOCK_RUN_RUNNING && state <= ONELOCK_RUN_NOT_STARTED && exit_status <= INT_MAX &&
           attempt <= INT32_MAX && read_text_field(text, stored->host, sizeof stored->host) &&
           read_text_field(text, stored->message, sizeof stored->message);
}

bool schedule_record_parse(cursor text, schedule_record *record)
{
    int64_t version = 0;
    bool valid = read_number_field(&text, &version) && version == FORMAT_VERSION &&
                 read_text_field(&text, record->expression, sizeof record->expression) &&
                 read_text_field(&text, record->zone, sizeof record->zone) &&
                 read_number_field(&text, &record->since_ms) &&
                 read_number_field(&text, &record->succeeded_ms);
    for (record->run_count = 0; valid && text.left; record->run_count++) {
        valid = record->run_count < ONELOCK_RUNS_MAX && parse_run(&text, &record->runs[record->run_count]);
    }
    return valid;
}

static onelock_status decode(const driver_record *stored, const char *key, schedule_record *out,
                             onelock_error *error)
{
    record whole;
    onelock_status status = record_decode(stored, &whole, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    out->kind = whole.state;
    out->interval_age = whole.keep - whole.left;
    out->expression[0] = out->zone[0] = '\0';
    out->since_ms = out->succeeded_ms = 0;
    out->run_count = 0;
    if (whole.state == RECORD_NONE || whole.state == RECORD_EVERY) {
        return ONELOCK_OK;
    }
    if (whole.state != RECORD_CRON) {
        return error_set(error, ONELOCK_MISMATCH,
                         KEY_FORMAT
                         " was used for work that runs once, not on a schedule: forget it, or take "
                         "another key",
                         key);
    }
    if (!schedule_record_parse((cursor){whole.result, whole.size}, out)) {
        return error_set(error, ONELOCK_UNSUPPORTED,
                         "the history of " KEY_FORMAT
                         " is damaged, or in a newer format: upgrade, or forget the key",
                         key);
    }
    return ONELOCK_OK;
}

onelock_status schedule_record_read(onelock_store *store, const char *key, const onelock_lock *lock,
                                    schedule_record *record, onelock_error *error)
{
    driver_record stored;
    onelock_status status = record_get(store, key, lock, &stored, one_retry(store), error);
    if (status == ONELOCK_OK) {
        status = decode(&stored, key, record, error);
    }
    free(stored.bytes);
    return status;
}

onelock_status schedule_record_write(const onelock_lock *lock, const schedule_record *record, nanos keep,
                                     retry_limits limits, onelock_error *error)
{
    buffer fields = {0};
    append_number_field(&fields, FORMAT_VERSION);
    append_text_field(&fields, record->expression);
    append_text_field(&fields, record->zone);
    append_number_field(&fields, record->since_ms);
    append_number_field(&fields, record->succeeded_ms);
    for (size_t i = 0; i < record->run_count; i++) {
        append_run(&fields, &record->runs[i]);
    }
    return write_fields(lock, RECORD_CRON, &fields, keep, limits, error);
}

int64_t schedule_record_covers(const schedule_record *record)
{
    return later(record->since_ms, record->run_count ? record->runs[0].run.scheduled_ms : 0);
}
