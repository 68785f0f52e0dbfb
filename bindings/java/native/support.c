#include "support.h"

#include <stdlib.h>
#include <string.h>

/* Weak, so that the application's class loader can be collected. The class lives as long as this library. */
static jclass upcalls;
static jmethodID exception_for;
static jmethodID is_interrupted;

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *vm, void *reserved)
{
    (void)reserved;
    JNIEnv *env;
    if ((*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_10) != JNI_OK) {
        return JNI_ERR;
    }
    jclass class = (*env)->FindClass(env, "org/onelock/internal/jni/Upcalls");
    upcalls = class ? (*env)->NewWeakGlobalRef(env, class) : NULL;
    exception_for =
        upcalls ? (*env)->GetStaticMethodID(env, class, "exceptionFor", "(I[B)Ljava/lang/Throwable;") : NULL;
    is_interrupted = exception_for ? (*env)->GetStaticMethodID(env, class, "isInterrupted", "()Z") : NULL;
    return is_interrupted ? JNI_VERSION_10 : JNI_ERR;
}

METHOD(jbyteArray, NativeLibrary, version)
{
    return new_bytes(env, onelock_version(), strlen(onelock_version()));
}

METHOD(void, NativeLibrary, setDriverDirectory, jbyteArray path_bytes)
{
    TEXT(path);
    onelock_error error;
    if (text_read(env, path_bytes, &path)) {
        onelock_set_driver_directory(path.bytes, &error);
        check(env, &error);
    }
}

bool check(JNIEnv *env, const onelock_error *error)
{
    if (error->status == ONELOCK_OK || (*env)->ExceptionCheck(env)) {
        return error->status == ONELOCK_OK;
    }
    jbyteArray message = new_bytes(env, error->message, strlen(error->message));
    jobject exception =
        message ? (*env)->CallStaticObjectMethod(env, upcalls, exception_for, (jint)error->status, message)
                : NULL;
    if (!(*env)->ExceptionCheck(env)) {
        (*env)->Throw(env, exception);
    }
    return false;
}

void throw_no_memory(JNIEnv *env)
{
    check(env, &(onelock_error){ONELOCK_EXHAUSTED, "out of memory"});
}

bool not_interrupted(void *data)
{
    JNIEnv *env = data;
    bool interrupted = (*env)->CallStaticBooleanMethod(env, upcalls, is_interrupted);
    /* With an exception pending, a grant could not reach its caller. */
    if ((*env)->ExceptionCheck(env)) {
        (*env)->ExceptionClear(env);
        return true;
    }
    return !interrupted;
}

bool text_read(JNIEnv *env, jbyteArray array, text *text)
{
    if (!array) {
        return true;
    }
    jsize size = (*env)->GetArrayLength(env, array);
    text->size = (size_t)size;
    text->bytes = text->size < sizeof text->small ? text->small : malloc(text->size + 1);
    if (!text->bytes) {
        throw_no_memory(env);
        return false;
    }
    (*env)->GetByteArrayRegion(env, array, 0, size, (jbyte *)text->bytes);
    text->bytes[size] = '\0';
    return !(*env)->ExceptionCheck(env);
}

void text_free(text *text)
{
    if (text->bytes != text->small) {
        free(text->bytes);
    }
}

size_t text_split(const text *joined, const char **strings, size_t capacity)
{
    size_t count = 0;
    for (size_t at = 0; at < joined->size && count < capacity; at += strlen(joined->bytes + at) + 1) {
        strings[count++] = joined->bytes + at;
    }
    return count;
}

jbyteArray new_bytes(JNIEnv *env, const void *bytes, size_t size)
{
    if (size > INT32_MAX) {
        throw_no_memory(env);
        return NULL;
    }
    jbyteArray array = (*env)->NewByteArray(env, (jsize)size);
    if (array) {
        (*env)->SetByteArrayRegion(env, array, 0, (jsize)size, bytes);
    }
    return (*env)->ExceptionCheck(env) ? NULL : array;
}

void writer_begin(writer *writer)
{
    *writer = (struct writer){0};
    writer->stream = open_memstream(&writer->bytes, &writer->size);
}

static void write_raw(writer *writer, const void *bytes, size_t size)
{
    if (writer->stream && fwrite(bytes, 1, size, writer->stream) != size) {
        fclose(writer->stream);
        writer->stream = NULL;
    }
}

void write_number(writer *writer, int64_t number)
{
    write_raw(writer, &number, sizeof number);
}

void write_bytes(writer *writer, const void *bytes, size_t size)
{
    write_number(writer, bytes ? (int64_t)size : -1);
    if (bytes) {
        write_raw(writer, bytes, size);
    }
}

void write_text(writer *writer, const char *text)
{
    write_bytes(writer, text, text ? strlen(text) : 0);
}

void write_error(writer *writer, const onelock_error *error)
{
    write_number(writer, error->status);
    write_text(writer, error->status == ONELOCK_OK ? "" : error->message);
}

jbyteArray writer_finish(JNIEnv *env, writer *writer, const onelock_error *error)
{
    bool complete = writer->stream && fclose(writer->stream) == 0 && writer->bytes;
    jbyteArray array = NULL;
    if (!error || check(env, error)) {
        if (complete) {
            array = new_bytes(env, writer->bytes, writer->size);
        } else {
            throw_no_memory(env);
        }
    }
    free(writer->bytes);
    return array;
}
