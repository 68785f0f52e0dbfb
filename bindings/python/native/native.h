/* onelock._native: the library's handles as Python objects. _native.pyi describes them.
 *
 * The library's threads never take the GIL, so they cannot hang an interpreter that is exiting. They tell an
 * event loop of their results through a bell. */
#ifndef ONELOCK_PYTHON_NATIVE_H
#define ONELOCK_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <onelock.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/queue.h>

#define METHOD(name, function, flags)                                                                        \
    {                                                                                                        \
        name, (PyCFunction)(void (*)(void))(function), flags, NULL                                           \
    }

/* ---- module.c ---- */

extern PyTypeObject *store_type;
extern PyTypeObject *bell_type;

/* A new exception object. */
PyObject *exception_for(const onelock_error *error);

/* These set an exception, and return NULL. */
PyObject *raise_error(const onelock_error *error);
PyObject *raise_invalid(const char *message);

void *object_new(PyTypeObject *type);
void object_free(void *object);

/* ---- store.c ---- */

typedef struct store_object {
    PyObject ob_base;
    onelock_store *handle; /* NULL once closed; guarded by the GIL */
    pid_t pid;
    /* No call may begin after a close. One that has let go of the GIL holds this, for reading, until it is
     * known to be inside the library. */
    pthread_rwlock_t doorway;
} store_object;

extern PyType_Spec store_spec;

/* NULL, with an exception set, after a close. */
onelock_store *store_handle(const store_object *store);

/* The same, and takes the doorway. */
onelock_store *store_enter(store_object *store);

/* In a forked child, where the mutexes of the parent's objects may be locked for good. */
bool store_is_inherited(const store_object *store);

/* ---- bell.c ---- */

/* A way for any thread to have a bell report one number. */
typedef struct chime {
    struct bell *bell;
    long long number;
    bool pending;
    TAILQ_ENTRY(chime) in_bell;
} chime;

extern PyType_Spec bell_spec;

/* Only chime_begin needs the GIL. */
void chime_begin(chime *chime, PyObject *bell, long long number);
void chime_ring(chime *chime);
void chime_end(chime *chime);

/* ---- request.c ---- */

/* An acquire or a release that goes on in the background. */
typedef struct request request;

/* These return NULL with an exception set. After a failed release the lock is still the caller's. */
request *request_acquire(onelock_store *store, const char *const *keys, size_t count, onelock_options options,
                         PyObject *bell, long long number);
request *request_release(onelock_lock *lock, PyObject *bell, long long number);

void request_cancel(request *request);

/* False until it has ended. Then the lock, if one was granted, passes to the caller. */
bool request_collect(request *request, onelock_lock **lock, onelock_error *result);

/* Cancels an acquire, and releases a grant that was not collected, now or when it comes. */
void request_drop(request *request);

/* Does not wait for the store, unless memory has run out. NULL is ignored. */
void release_in_background(onelock_lock *lock);

/* ---- hold.c and call.c ---- */

extern PyType_Spec hold_spec;
extern PyType_Spec call_spec;

#endif
