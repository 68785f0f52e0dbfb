/* The jobs of one add, and their receipts. */
#include "support.h"

#include <onelock/statements.h>
#include <stdlib.h>
#include <string.h>

typedef struct job_list {
    size_t count;
    onelock_receipt *receipts;
    char **texts; /* for each job, the one allocation that has all of its strings */
    onelock_new_job jobs[];
} job_list;

static void free_list(job_list *list)
{
    for (size_t i = 0; list && list->texts && i < list->count; i++) {
        free(list->texts[i]);
    }
    if (list) {
        free(list->receipts);
        free(list->texts);
    }
    free(list);
}

METHOD(jlong, JobAdder, newList, jint count)
{
    job_list *list = calloc(1, sizeof *list + (size_t)count * sizeof *list->jobs);
    if (list) {
        list->count = (size_t)count;
        list->receipts = calloc(list->count + 1, sizeof *list->receipts);
        list->texts = calloc(list->count + 1, sizeof *list->texts);
    }
    if (!list || !list->receipts || !list->texts) {
        free_list(list);
        throw_no_memory(env);
        return 0;
    }
    return address(list);
}

static const char *append(char **end, const text *text)
{
    char *start = *end;
    if (!text->bytes) {
        return NULL;
    }
    *end = mempcpy(start, text->bytes, text->size + 1);
    return start;
}

METHOD(void, JobAdder, setJob, jlong list_address, jint index, jbyteArray type_bytes,
       jbyteArray payload_bytes, jlong delay_ms, jint priority, jbyteArray unique_key_bytes,
       jbyteArray key_bytes, jint max_attempts, jlong time_limit_ms)
{
    TEXT(type);
    TEXT(payload);
    TEXT(unique_key);
    TEXT(key);
    if (!text_read(env, type_bytes, &type) || !text_read(env, payload_bytes, &payload) ||
        !text_read(env, unique_key_bytes, &unique_key) || !text_read(env, key_bytes, &key)) {
        return;
    }
    job_list *list = pointer(list_address);
    char *end = list->texts[index] =
        malloc(type.size + 1 + payload.size + 1 + unique_key.size + 1 + key.size + 1);
    if (!end) {
        throw_no_memory(env);
        return;
    }
    onelock_new_job *job = &list->jobs[index];
    *job =
        (onelock_new_job){sizeof *job,          .payload_size = payload.size, .delay_ms = delay_ms,
                          .priority = priority, .max_attempts = max_attempts, .time_limit_ms = time_limit_ms};
    job->type = append(&end, &type);
    job->payload = append(&end, &payload);
    job->unique_key = append(&end, &unique_key);
    job->key = append(&end, &key);
}

METHOD(void, JobAdder, addToStore, jlong store, jlong list_address)
{
    job_list *list = pointer(list_address);
    onelock_error error;
    onelock_jobs_add(pointer(store), list->jobs, list->count, list->receipts, &error);
    /* An exception has no receipts, so its message says how far the call got. */
    size_t stored = 0;
    while (stored < list->count && list->receipts[stored].id != 0) {
        stored++;
    }
    if (error.status != ONELOCK_OK && stored > 0) {
        onelock_error cause = error;
        snprintf(error.message, sizeof error.message, "after the first %zu jobs were added: %.400s", stored,
                 cause.message);
    }
    check(env, &error);
}

METHOD(jlong, SqlCall, newAdd, jlong store, jboolean is_postgres, jlong list_address)
{
    job_list *list = pointer(list_address);
    onelock_sql_call *call;
    onelock_error error;
    onelock_sql_add_jobs(
        ONELOCK_SQL_CONNECTION(.database = is_postgres ? ONELOCK_SQL_POSTGRES : ONELOCK_SQL_MYSQL,
                               .placeholders = ONELOCK_SQL_QUESTION_MARK),
        pointer(store), list->jobs, list->count, list->receipts, &call, &error);
    check(env, &error);
    return address(call);
}

METHOD(jbyteArray, JobAdder, receipts, jlong list_address)
{
    const job_list *list = pointer(list_address);
    writer out;
    writer_begin(&out);
    for (size_t i = 0; i < list->count; i++) {
        write_number(&out, list->receipts[i].id);
        write_number(&out, list->receipts[i].added);
    }
    return writer_finish(env, &out, NULL);
}

METHOD(void, JobAdder, freeList, jlong list)
{
    free_list(pointer(list));
}
