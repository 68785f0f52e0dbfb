/* Calendar schedules and their histories. */
#include "support.h"

#include <onelock/schedule.h>

static void write_missed(writer *out, const onelock_missed *missed)
{
    write_number(out, missed->count);
    write_number(out, missed->first_ms);
    write_number(out, missed->last_ms);
}

static void write_run(writer *out, const onelock_run *run)
{
    write_number(out, run->state);
    write_number(out, run->scheduled_ms);
    write_number(out, run->started_ms);
    write_number(out, run->duration_ms);
    write_number(out, run->exit_status);
    write_number(out, run->attempt);
    write_text(out, run->host);
    write_number(out, run->pid);
    write_text(out, run->message);
    write_missed(out, &run->missed_before);
}

METHOD(jlong, NativeSchedule, create, jlong store, jbyteArray key_bytes, jbyteArray cron_bytes,
       jbyteArray zone_bytes, jbyteArray label_bytes, jint attempts, jlong wait_ms, jlong max_hold_ms,
       jlong canceller)
{
    TEXT(key);
    TEXT(cron);
    TEXT(zone);
    TEXT(label);
    onelock_schedule *schedule = NULL;
    onelock_error error;
    if (text_read(env, key_bytes, &key) && text_read(env, cron_bytes, &cron) &&
        text_read(env, zone_bytes, &zone) && text_read(env, label_bytes, &label)) {
        onelock_schedule_new(pointer(store), key.bytes,
                             ONELOCK_SCHEDULE_OPTIONS(.cron = cron.bytes, .zone = zone.bytes,
                                                      .attempts = attempts, .wait_ms = wait_ms,
                                                      .max_hold_ms = max_hold_ms, .label = label.bytes,
                                                      .canceller = pointer(canceller)),
                             &schedule, &error);
        check(env, &error);
    }
    return address(schedule);
}

/* The result is empty if this caller has no run to do. */
METHOD(jbyteArray, NativeSchedule, start, jlong schedule, jboolean only_due)
{
    const onelock_run *run = NULL;
    onelock_error error;
    (only_due ? onelock_schedule_start_due : onelock_schedule_start_next)(pointer(schedule), &run, &error);
    writer out;
    writer_begin(&out);
    if (error.status == ONELOCK_OK && run) {
        write_number(&out, address(onelock_schedule_lock(pointer(schedule))));
        write_run(&out, run);
    }
    return writer_finish(env, &out, &error);
}

METHOD(void, NativeSchedule, finish, jlong schedule, jint exit_status, jbyteArray message_bytes)
{
    TEXT(message);
    onelock_error error;
    if (text_read(env, message_bytes, &message)) {
        onelock_schedule_finish(pointer(schedule), exit_status, message.bytes, &error);
        check(env, &error);
    }
}

METHOD(void, NativeSchedule, free, jlong schedule)
{
    onelock_schedule_free(pointer(schedule));
}

static void write_history(const onelock_history *history, void *out)
{
    write_text(out, history->key);
    write_text(out, history->cron);
    write_text(out, history->zone);
    write_number(out, history->next_ms);
    write_number(out, history->succeeded_ms);
    write_missed(out, &history->missed);
    write_number(out, (int64_t)history->run_count);
    for (size_t i = 0; i < history->run_count; i++) {
        write_run(out, history->runs[i]);
    }
}

METHOD(jbyteArray, NativeEngine, histories, jlong store, jbyteArray key_bytes)
{
    TEXT(key);
    if (!text_read(env, key_bytes, &key)) {
        return NULL;
    }
    writer out;
    writer_begin(&out);
    onelock_error error;
    onelock_histories(pointer(store), key.bytes, write_history, &out, &error);
    return writer_finish(env, &out, &error);
}
