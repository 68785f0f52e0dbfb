/* What a store keeps of schedules: a record at each schedule's key, and an index of those keys.
 * docs/schedules.md has both formats. */
#ifndef ONELOCK_RECIPES_SCHEDULE_RECORD_H
#define ONELOCK_RECIPES_SCHEDULE_RECORD_H

#include "base/cursor.h"
#include "core/records.h"
#include "recipes/once/result.h"
#include "recipes/schedule/cron.h"

typedef struct stored_run {
    onelock_run run; /* its strings are set by stored_run_view */
    int64_t token;   /* of the hold under which it started */
    char host[HOST_LENGTH_MAX + 1];
    char message[ONELOCK_RUN_MESSAGE_MAX + 1];
} stored_run;

typedef struct schedule_record {
    record_state kind;  /* RECORD_CRON; RECORD_NONE; or RECORD_EVERY, if the key is used with every_ms */
    nanos interval_age; /* for RECORD_EVERY: how long ago its last run began */
    char expression[ONELOCK_CRON_MAX + 1];
    char zone[ONELOCK_ZONE_MAX + 1];
    int64_t since_ms; /* the expression applies to the times after this */
    int64_t succeeded_ms;
    size_t run_count;
    stored_run runs[ONELOCK_RUNS_MAX]; /* newest first */
} schedule_record;

static inline const onelock_run *stored_run_view(stored_run *stored)
{
    stored->run.host = stored->host;
    stored->run.message = stored->message;
    return &stored->run;
}

/* ---- record.c ---- */

/* `lock` is the caller's hold of the key, or NULL. ONELOCK_MISMATCH if the key has a run-once record. */
onelock_status schedule_record_read(onelock_store *store, const char *key, const onelock_lock *lock,
                                    schedule_record *record, onelock_error *error);
onelock_status schedule_record_write(const onelock_lock *lock, const schedule_record *record, nanos keep,
                                     retry_limits limits, onelock_error *error);
bool schedule_record_parse(cursor text, schedule_record *record);

/* Every scheduled time after this one is yet to have its first run. */
int64_t schedule_record_covers(const schedule_record *record);

/* Both kinds of record consist of fields that each end with a NUL. */
void append_text_field(buffer *out, const char *text);
void append_number_field(buffer *out, int64_t number);
bool read_number_field(cursor *text, int64_t *number);
bool read_text_field(cursor *text, char *out, size_t capacity);

/* Writes `fields` as the lock's record, and frees them. */
onelock_status write_fields(const onelock_lock *lock, record_state state, buffer *fields, nanos keep,
                            retry_limits limits, onelock_error *error);

/* ---- index.c ---- */

/* Makes the index list the key for at least `keep`. A failure is not reported: the next run tries again. */
void index_add(onelock_store *store, const char *key, int64_t now_ms, nanos keep,
               onelock_canceller *canceller);

/* Visits the keys in order, until `visit` fails. */
typedef onelock_status index_visitor(const char *key, void *data, onelock_error *error);
onelock_status index_each(onelock_store *store, index_visitor *visit, void *data, onelock_error *error);

#endif
