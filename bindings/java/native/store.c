/* Opening and closing a store, and its events. */
#include "support.h"

#include <stdatomic.h>
#include <stdlib.h>

typedef struct event_source {
    onelock_queue *queue;
    onelock_completion *end; /* posted after the last event */
    atomic_bool has_listeners;
} event_source;

static void post_event(const onelock_event *event, void *data)
{
    event_source *source = data;
    if (source->has_listeners) {
        onelock_post_event(event, source->queue);
    }
}

METHOD(void, NativeEvents, freeSource, jlong source_address)
{
    event_source *source = pointer(source_address);
    onelock_completion_free(source->end);
    onelock_queue_free(source->queue);
    free(source);
}

METHOD(jlong, NativeEvents, newSource)
{
    event_source *source = calloc(1, sizeof *source);
    onelock_error error;
    if (!source) {
        throw_no_memory(env);
    } else if (onelock_queue_new(&source->queue, &error) != ONELOCK_OK ||
               onelock_completion_new(source->queue, 1, &source->end, &error) != ONELOCK_OK) {
        onelock_queue_free(source->queue);
        free(source);
        return check(env, &error);
    }
    return address(source);
}

METHOD(void, NativeEvents, enable, jlong source)
{
    ((event_source *)pointer(source))->has_listeners = true;
}

METHOD(void, NativeEvents, postEnd, jlong source)
{
    onelock_post_wake(((event_source *)pointer(source))->end);
}

METHOD(jbyteArray, NativeEvents, take, jlong source)
{
    uint64_t tag;
    const onelock_event *event;
    onelock_queue_take(((event_source *)pointer(source))->queue, ONELOCK_FOREVER, &tag, &event);
    if (!event) {
        return NULL;
    }
    writer out;
    writer_begin(&out);
    write_number(&out, event->kind);
    write_number(&out, event->status);
    write_text(&out, event->message);
    write_number(&out, (int64_t)event->key_count);
    for (size_t i = 0; i < event->key_count; i++) {
        write_text(&out, event->keys[i]);
    }
    write_number(&out, (int64_t)event->token);
    write_number(&out, event->wait_us);
    write_number(&out, event->hold_us);
    return writer_finish(env, &out, NULL);
}

METHOD(jlong, NativeEngine, open, jbyteArray url_bytes, jlong lease_ms, jlong timeout_ms, jlong events)
{
    TEXT(url);
    onelock_store *store = NULL;
    onelock_error error;
    if (text_read(env, url_bytes, &url)) {
        onelock_open(url.bytes,
                     ONELOCK_CONFIG(.ttl_ms = lease_ms, .timeout_ms = timeout_ms, .on_event = post_event,
                                    .on_event_data = pointer(events)),
                     &store, &error);
        check(env, &error);
    }
    return address(store);
}

METHOD(jbyteArray, NativeEngine, describe, jlong store)
{
    writer out;
    writer_begin(&out);
    write_text(&out, onelock_store_name(pointer(store)));
    write_number(&out, onelock_store_ttl_ms(pointer(store)));
    write_number(&out, onelock_store_features(pointer(store)));
    return writer_finish(env, &out, NULL);
}

METHOD(void, NativeEngine, shutdown, jlong store)
{
    onelock_shutdown(pointer(store));
}

METHOD(void, NativeEngine, free, jlong store)
{
    onelock_close(pointer(store));
}
