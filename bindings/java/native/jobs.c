/* Inspecting and managing jobs. */
#include "jobs.h"

/* In the order of NativeJobs.Change. */
enum {
    CHANGE_RETRY,
    CHANGE_CANCEL,
    CHANGE_PURGE
};

static void write_counts(const onelock_job_counts *counts, void *out)
{
    write_text(out, counts->type);
    write_number(out, counts->paused);
    write_number(out, counts->due);
    write_number(out, counts->delayed);
    write_number(out, counts->running);
    write_number(out, counts->done);
    write_number(out, counts->failed);
    write_number(out, counts->cancelled);
    write_number(out, counts->oldest_wait_ms);
}

void write_job(const onelock_job *job, void *out)
{
    write_number(out, job->id);
    write_text(out, job->type);
    write_number(out, job->state);
    write_number(out, job->attempt);
    write_number(out, job->priority);
    write_number(out, job->added_ms);
    write_number(out, job->due_ms);
    write_text(out, job->worker);
    write_text(out, job->error);
    write_text(out, job->key);
    write_bytes(out, job->payload, job->payload_size);
}

METHOD(jbyteArray, NativeJobs, count, jlong store, jbyteArray type_bytes)
{
    TEXT(type);
    if (!text_read(env, type_bytes, &type)) {
        return NULL;
    }
    onelock_error error;
    writer out;
    writer_begin(&out);
    onelock_jobs_count(pointer(store), type.bytes, write_counts, &out, &error);
    return writer_finish(env, &out, &error);
}

METHOD(jbyteArray, NativeJobs, list, jlong store, jbyteArray type_bytes, jint state)
{
    TEXT(type);
    if (!text_read(env, type_bytes, &type)) {
        return NULL;
    }
    onelock_error error;
    writer out;
    writer_begin(&out);
    onelock_jobs_list(pointer(store), type.bytes, (onelock_job_state)state, write_job, &out, &error);
    return writer_finish(env, &out, &error);
}

METHOD(jbyteArray, NativeJobs, show, jlong store, jlong id)
{
    onelock_error error;
    writer out;
    writer_begin(&out);
    onelock_jobs_show(pointer(store), id, write_job, &out, &error);
    return writer_finish(env, &out, &error);
}

METHOD(void, NativeJobs, retry, jlong store, jlong id)
{
    onelock_error error;
    onelock_jobs_retry(pointer(store), id, &error);
    check(env, &error);
}

METHOD(void, NativeJobs, cancel, jlong store, jlong id)
{
    onelock_error error;
    onelock_jobs_cancel(pointer(store), id, &error);
    check(env, &error);
}

METHOD(jlong, NativeJobs, changeAll, jlong store, jint change, jbyteArray type_bytes, jint state)
{
    static __typeof__(onelock_jobs_purge) *const calls[] = {[CHANGE_RETRY] = onelock_jobs_retry_all,
                                                            [CHANGE_CANCEL] = onelock_jobs_cancel_all,
                                                            [CHANGE_PURGE] = onelock_jobs_purge};
    TEXT(type);
    int64_t count = 0;
    onelock_error error;
    if (text_read(env, type_bytes, &type)) {
        calls[change](pointer(store), type.bytes, (onelock_job_state)state, &count, &error);
        check(env, &error);
    }
    return count;
}

METHOD(void, NativeJobs, setPaused, jlong store, jbyteArray type_bytes, jboolean paused)
{
    TEXT(type);
    onelock_error error;
    if (text_read(env, type_bytes, &type)) {
        onelock_jobs_pause(pointer(store), type.bytes, paused, &error);
        check(env, &error);
    }
}
