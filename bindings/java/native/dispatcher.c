/* A dispatcher whose jobs Java pulls. */
#include "jobs.h"

#include <onelock/binding_jobs.h>
#include <stdlib.h>

/* Each dispatcher has its own queue, because the thread that takes from it runs listeners. */
typedef struct job_source {
    onelock_dispatcher *dispatcher;
    onelock_queue *queue;
    onelock_completion *wakeup;
    const onelock_notice *notice; /* the last that was taken */
} job_source;

static onelock_dispatcher *dispatcher_of(jlong source)
{
    return ((job_source *)pointer(source))->dispatcher;
}

static const onelock_notice *notice_of(jlong source)
{
    return ((job_source *)pointer(source))->notice;
}

static void free_source(job_source *source)
{
    onelock_dispatcher_free(source->dispatcher);
    onelock_completion_free(source->wakeup);
    onelock_queue_free(source->queue);
    free(source);
}

METHOD(jlong, DispatcherHandle, create, jlong store, jbyteArray name_bytes, jint min_workers,
       jint max_workers, jlong idle_ms, jint prefetch, jint refill_below, jlong poll_ms, jlong max_backoff_ms,
       jint max_attempts, jlong retry_ms, jlong time_limit_ms, jlong keep_ms, jlong keep_failed_ms,
       jboolean drain)
{
    TEXT(name);
    if (!text_read(env, name_bytes, &name)) {
        return 0;
    }
    job_source *source = calloc(1, sizeof *source);
    if (!source) {
        throw_no_memory(env);
        return 0;
    }
    const onelock_dispatcher_options *options =
        ONELOCK_DISPATCHER_OPTIONS(.name = name.bytes, .least_workers = (size_t)min_workers,
                                   .most_workers = (size_t)max_workers, .idle_ms = idle_ms,
                                   .queue_size = (size_t)prefetch, .refill_below = (size_t)refill_below,
                                   .rest_ms = poll_ms, .max_backoff_ms = max_backoff_ms,
                                   .max_attempts = max_attempts, .retry_ms = retry_ms,
                                   .time_limit_ms = time_limit_ms, .keep_ms = keep_ms,
                                   .keep_failed_ms = keep_failed_ms, .drain = drain);
    onelock_error error;
    if (onelock_dispatcher_new(pointer(store), options, &source->dispatcher, &error) != ONELOCK_OK ||
        onelock_queue_new(&source->queue, &error) != ONELOCK_OK ||
        onelock_completion_new(source->queue, 1, &source->wakeup, &error) != ONELOCK_OK) {
        free_source(source);
        return check(env, &error);
    }
    return address(source);
}

METHOD(void, DispatcherHandle, free, jlong source)
{
    free_source(pointer(source));
}

METHOD(jbyteArray, DispatcherHandle, poolSettings, jlong source)
{
    const onelock_dispatcher_options *options = onelock_dispatcher_get_options(dispatcher_of(source));
    writer out;
    writer_begin(&out);
    write_number(&out, (int64_t)options->least_workers);
    write_number(&out, (int64_t)options->most_workers);
    write_number(&out, options->idle_ms);
    return writer_finish(env, &out, NULL);
}

METHOD(void, DispatcherHandle, pull, jlong source, jbyteArray type_bytes)
{
    TEXT(type);
    onelock_error error;
    if (text_read(env, type_bytes, &type)) {
        onelock_dispatcher_pull(dispatcher_of(source), type.bytes, &error);
        check(env, &error);
    }
}

METHOD(void, DispatcherHandle, start, jlong source_address)
{
    job_source *source = pointer(source_address);
    onelock_error error;
    onelock_dispatcher_start(source->dispatcher, true, onelock_post_wake, source->wakeup, &error);
    check(env, &error);
}

METHOD(jint, DispatcherHandle, awaitNotice, jlong source_address)
{
    job_source *source = pointer(source_address);
    while (!(source->notice = onelock_dispatcher_take(source->dispatcher))) {
        uint64_t tag;
        const onelock_event *event;
        onelock_queue_take(source->queue, ONELOCK_FOREVER, &tag, &event);
    }
    return (jint)source->notice->kind;
}

METHOD(jlong, DispatcherHandle, noticeHandle, jlong source)
{
    return (jlong)notice_of(source)->handle;
}

static void write_event(writer *out, const onelock_dispatch_event *event)
{
    write_number(out, event->kind);
    write_text(out, event->job ? event->job->type : NULL);
    write_number(out, event->job ? event->job->id : 0);
    write_text(out, event->message);
    write_number(out, event->run_us);
}

METHOD(jbyteArray, DispatcherHandle, noticeValues, jlong source)
{
    const onelock_notice *notice = notice_of(source);
    writer out;
    writer_begin(&out);
    if (notice->job) {
        write_job(notice->job, &out);
    } else if (notice->event) {
        write_event(&out, notice->event);
    } else {
        write_error(&out, &notice->reason);
    }
    return writer_finish(env, &out, NULL);
}

/* It allocates nothing, because a job that is never finished would keep the dispatcher from ending. */
METHOD(void, DispatcherHandle, finish, jlong source, jlong handle, jint result, jbyteArray message_bytes)
{
    char message[sizeof(onelock_error){0}.message] = "";
    if (message_bytes) {
        jsize size = (*env)->GetArrayLength(env, message_bytes);
        size = size < (jsize)sizeof message ? size : (jsize)sizeof message - 1;
        (*env)->GetByteArrayRegion(env, message_bytes, 0, size, (jbyte *)message);
    }
    onelock_dispatcher_finish(dispatcher_of(source), (uint64_t)handle, (onelock_status)result, message, NULL);
}

METHOD(jboolean, DispatcherHandle, shouldStop, jlong source, jlong handle)
{
    return onelock_dispatcher_check(dispatcher_of(source), (uint64_t)handle, NULL, NULL) != ONELOCK_OK;
}

METHOD(jlong, DispatcherHandle, remainingMs, jlong source, jlong handle)
{
    int64_t ms;
    onelock_dispatcher_check(dispatcher_of(source), (uint64_t)handle, &ms, NULL);
    return ms;
}

METHOD(void, DispatcherHandle, stop, jlong source, jlong grace_ms)
{
    onelock_dispatcher_stop(dispatcher_of(source), grace_ms);
}

METHOD(void, DispatcherHandle, shutdownStore, jlong source)
{
    onelock_dispatcher_shutdown_store(dispatcher_of(source));
}
