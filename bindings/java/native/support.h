/* What all of the native methods share. They only convert values: Java decides when a pointer may be used. */
#ifndef ONELOCK_JAVA_SUPPORT_H
#define ONELOCK_JAVA_SUPPORT_H

#include <jni.h>
#include <onelock/binding.h>
#include <stdio.h>

/* Begins a method of a class in org.onelock.internal.jni. `self` is its object, or its class if it is static.
 */
#define METHOD(type, class, name, ...)                                                                       \
    JNIEXPORT type JNICALL Java_org_onelock_internal_jni_##class##_##name(                                   \
        __attribute__((unused)) JNIEnv *env, __attribute__((unused)) jobject self, ##__VA_ARGS__)

static inline void *pointer(jlong address)
{
    return (void *)(intptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

static inline jlong address(const void *pointer)
{
    return (jlong)(intptr_t)pointer;
}

/* Throws the exception for a failure, unless one is pending. True if the status is ONELOCK_OK. */
bool check(JNIEnv *env, const onelock_error *error);
void throw_no_memory(JNIEnv *env);

/* An onelock_waiting_fn whose data is the JNIEnv. False once this Java thread is interrupted. */
bool not_interrupted(void *env);

/* A copy of a byte[], with a NUL after it. `bytes` is NULL for a null array. It is freed at the end of its
 * scope. Declare it with TEXT. */
typedef struct text {
    char *bytes;
    size_t size;
    char small[160];
} text;

#define TEXT(name) __attribute__((cleanup(text_free))) text name = {.bytes = NULL}

/* False with an exception pending. */
bool text_read(JNIEnv *env, jbyteArray array, text *text);
void text_free(text *text);

/* Finds up to `capacity` strings, each of which is followed by a NUL. Returns how many. */
size_t text_split(const text *joined, const char **strings, size_t capacity);

/* NULL with an exception pending. */
jbyteArray new_bytes(JNIEnv *env, const void *bytes, size_t size);

/* Values for Java's ValueReader, in one byte[]. A failure to write shows in writer_finish. */
typedef struct writer {
    FILE *stream;
    char *bytes;
    size_t size;
} writer;

void writer_begin(writer *writer);
void write_number(writer *writer, int64_t number);
void write_bytes(writer *writer, const void *bytes, size_t size); /* NULL is read as null */
void write_text(writer *writer, const char *text);
void write_error(writer *writer, const onelock_error *error);

/* Frees the writer. NULL with an exception pending, also for an `error` that is a failure; it may be NULL. */
jbyteArray writer_finish(JNIEnv *env, writer *writer, const onelock_error *error);

/* ---- status.c ---- */

void write_info(writer *writer, const onelock_info *info);

#endif
