/* Running work once, step by step. */
#include "support.h"

#include <stdlib.h>

typedef struct stepped_call {
    onelock_once_call *call;
    onelock_step *step;
} stepped_call;

static onelock_step *step_of(jlong call)
{
    return ((stepped_call *)pointer(call))->step;
}

METHOD(jlong, NativeOnceCall, begin, jlong store, jbyteArray key_bytes, jbyteArray label_bytes,
       jbyteArray fingerprint_bytes, jlong wait_ms, jlong keep_ms, jlong max_hold_ms, jboolean at_most_once,
       jlong probe_interval_ms, jlong every_ms, jlong canceller, jlong wake)
{
    TEXT(key);
    TEXT(label);
    TEXT(fingerprint);
    if (!text_read(env, key_bytes, &key) || !text_read(env, label_bytes, &label) ||
        !text_read(env, fingerprint_bytes, &fingerprint)) {
        return 0;
    }
    stepped_call *made = calloc(1, sizeof *made);
    if (!made) {
        throw_no_memory(env);
        return 0;
    }
    const onelock_once_options *options =
        ONELOCK_ONCE_OPTIONS(.wait_ms = wait_ms, .keep_ms = keep_ms, .max_hold_ms = max_hold_ms,
                             .label = label.bytes, .canceller = pointer(canceller),
                             .fingerprint = fingerprint.bytes, .at_most_once = at_most_once,
                             .probe_interval_ms = probe_interval_ms, .every_ms = every_ms);
    onelock_error error;
    onelock_once_begin(pointer(store), key.bytes, options, onelock_post_wake, pointer(wake), &made->call,
                       &error);
    if (!check(env, &error)) {
        free(made);
        return 0;
    }
    return address(made);
}

METHOD(void, NativeOnceCall, startStep, jlong call, jlong done)
{
    stepped_call *stepped = pointer(call);
    onelock_error error;
    onelock_once_step_async(stepped->call, &stepped->step, pointer(done), &error);
    check(env, &error);
}

METHOD(jint, NativeOnceCall, stepKind, jlong call)
{
    return (jint)step_of(call)->kind;
}

METHOD(jlong, NativeOnceCall, stepWaitMs, jlong call)
{
    return step_of(call)->wait_ms;
}

METHOD(jlong, NativeOnceCall, stepLock, jlong call)
{
    return address(step_of(call)->lock);
}

METHOD(void, NativeOnceCall, report, jlong call, jint finding, jbyteArray result_bytes)
{
    onelock_step *step = step_of(call);
    step->outcome = (onelock_finding)finding;
    TEXT(result);
    if (step->outcome != ONELOCK_DONE) {
        return;
    }
    if (result_bytes && text_read(env, result_bytes, &result)) {
        onelock_result_append(step->result, result.bytes, result.size);
    } else {
        (*env)->ExceptionClear(env);
        onelock_result_discard(step->result);
    }
}

METHOD(jbyteArray, NativeOnceCall, end, jlong call)
{
    stepped_call *stepped = pointer(call);
    onelock_result *result;
    onelock_error error;
    onelock_once_end(stepped->call, &result, &error);
    free(stepped);
    size_t size = 0;
    const void *bytes = onelock_result_kept(result) ? onelock_result_bytes(result, &size) : NULL;
    writer out;
    writer_begin(&out);
    write_error(&out, &error);
    write_bytes(&out, bytes, size);
    write_number(&out, onelock_result_age_ms(result));
    onelock_result_free(result);
    return writer_finish(env, &out, NULL);
}

METHOD(jboolean, NativeEngine, forget, jlong store, jbyteArray key_bytes)
{
    TEXT(key);
    bool forgotten = false;
    onelock_error error;
    if (text_read(env, key_bytes, &key)) {
        onelock_forget(pointer(store), key.bytes, &forgotten, &error);
        check(env, &error);
    }
    return forgotten;
}
