/* Inspecting and breaking locks, and checking a deployment. */
#include "support.h"

static void write_claims(writer *out, const onelock_claim *const *claims, size_t count)
{
    write_number(out, (int64_t)count);
    for (size_t i = 0; i < count; i++) {
        write_text(out, claims[i]->host);
        write_number(out, claims[i]->pid);
        write_text(out, claims[i]->label);
        write_number(out, claims[i]->since_ms);
    }
}

void write_info(writer *out, const onelock_info *info)
{
    write_text(out, info->key);
    write_number(out, info->held);
    write_number(out, info->foreign);
    write_text(out, info->host);
    write_number(out, info->pid);
    write_text(out, info->label);
    write_number(out, info->since_ms);
    write_number(out, (int64_t)info->token);
    write_number(out, info->remaining_ms);
    write_number(out, info->shared);
    write_number(out, info->permits);
    write_number(out, (int64_t)info->holders);
    write_number(out, (int64_t)info->waiters);
    write_claims(out, info->holding, info->holding_count);
    write_claims(out, info->waiting, info->waiting_count);
}

/* With `is_prefix`, it lists the held keys that start with the key. */
METHOD(jbyteArray, NativeEngine, inspect, jlong store, jbyteArray key_bytes, jboolean is_prefix)
{
    TEXT(key);
    if (!text_read(env, key_bytes, &key)) {
        return NULL;
    }
    onelock_report *report = NULL;
    onelock_error error;
    if (is_prefix) {
        onelock_list(pointer(store), key.bytes, 0, &report, &error);
    } else {
        onelock_inspect(pointer(store), key.bytes, &report, &error);
    }
    writer out;
    writer_begin(&out);
    for (size_t i = 0; report && i < onelock_report_count(report); i++) {
        write_info(&out, onelock_report_at(report, i));
    }
    onelock_report_free(report);
    return writer_finish(env, &out, &error);
}

METHOD(jboolean, NativeEngine, breakLock, jlong store, jbyteArray key_bytes)
{
    TEXT(key);
    bool broken = false;
    onelock_error error;
    if (text_read(env, key_bytes, &key)) {
        onelock_break(pointer(store), key.bytes, 0, &broken, &error);
        check(env, &error);
    }
    return broken;
}

static void write_texts(writer *out, const char *const *texts, size_t count)
{
    write_number(out, (int64_t)count);
    for (size_t i = 0; i < count; i++) {
        write_text(out, texts[i]);
    }
}

METHOD(jbyteArray, NativeEngine, examine, jlong store)
{
    onelock_checkup *checkup;
    onelock_error error;
    writer out;
    writer_begin(&out);
    if (onelock_examine(pointer(store), &checkup, &error) == ONELOCK_OK) {
        write_text(&out, checkup->server);
        write_number(&out, checkup->lease_ms);
        write_text(&out, checkup->excludes);
        write_number(&out, (int64_t)checkup->identity_count);
        for (size_t i = 0; i < checkup->identity_count; i++) {
            write_text(&out, checkup->identity[i].name);
            write_text(&out, checkup->identity[i].value);
        }
        write_texts(&out, checkup->warnings, checkup->warning_count);
        write_texts(&out, checkup->unchecked, checkup->unchecked_count);
        write_number(&out, checkup->has_job_table);
        onelock_checkup_free(checkup);
    }
    return writer_finish(env, &out, &error);
}
