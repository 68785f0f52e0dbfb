/* onelock._native: the library's handles as Python objects. _native.pyi describes them.
 *
 * The library's threads never take the GIL, so they cannot hang an interpreter that is exiting. They wake an
 * event loop through a notifier. */
#ifndef ONELOCK_BINDINGS_PYTHON_NATIVE_NATIVE_H
#define ONELOCK_BINDINGS_PYTHON_NATIVE_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <onelock.h>
#include <onelock/binding.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/queue.h>

#define METHOD(name, function, flags)                                                                        \
    {                                                                                                        \
        name, (PyCFunction)(void (*)(void))(function), flags, NULL                                           \
    }

/* ---- module.c ---- */

extern PyTypeObject *store_type;
extern PyTypeObject *notifier_type;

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
    /* No call may begin after a close. A call that releases the GIL keeps this read-locked until it is known
     * to be inside the library, and a close write-locks it first. */
    pthread_rwlock_t close_lock;
} store_object;

extern PyType_Spec store_spec;

/* NULL, with an exception set, after a close. */
onelock_store *store_handle(const store_object *store);

/* The same, and on success read-locks close_lock. */
onelock_store *store_begin_call(store_object *store);

/* In a forked child, where the mutexes of the parent's objects may stay locked for ever. */
bool store_is_inherited(const store_object *store);

/* ---- notifier.c ---- */

/* Any thread may send a wakeup. The notifier then reports `number` to the event loop. */
typedef struct wakeup {
    struct notifier *notifier;
    long long number;
    bool pending;
    TAILQ_ENTRY(wakeup) in_queue;
} wakeup;

extern PyType_Spec notifier_spec;

/* Only wakeup_init needs the GIL. */
void wakeup_init(wakeup *wakeup, PyObject *notifier, long long number);
void wakeup_send(wakeup *wakeup);
void wakeup_destroy(wakeup *wakeup);

/* ---- request.c ---- */

/* An acquire or a release that runs in the background. */
typedef struct request request;

/* These return NULL with an exception set. After a failed release the lock is still the caller's. */
request *request_acquire(onelock_store *store, const char *const *keys, size_t count, onelock_options options,
                         PyObject *notifier, long long number);
request *request_release(onelock_lock *lock, PyObject *notifier, long long number);

void request_cancel(request *request);

/* False until the request has ended. Then the lock, if one was granted, passes to the caller. */
bool request_collect(request *request, onelock_lock **lock, onelock_error *result);

/* Cancels an acquire, and releases a grant that was not collected, now or when it comes. */
void request_abandon(request *request);

/* Does not wait for the store, unless memory has run out. NULL is ignored. */
void release_in_background(onelock_lock *lock);

/* ---- hold.c and call.c ---- */

extern PyType_Spec hold_spec;
extern PyType_Spec call_spec;

#endif
