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
#include <onelock/jobs.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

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

/* None, or the failure raised. */
PyObject *none_or_error(const onelock_error *error);

/* Appends the item and drops its reference. After a failure, *list is NULL. */
void list_append(PyObject **list, PyObject *item);

/* A list that a blocking call's callbacks fill. Between begin and end, only those callbacks take the GIL. */
typedef struct collector {
    PyObject *list;
    PyThreadState *thread;
} collector;

collector collector_begin(void);
PyObject *collector_end(collector *collector, const onelock_error *error);

/* The pointers of a tuple of bytes, for PyMem_Free. NULL with an exception set. */
const char **read_texts(PyObject *texts, size_t *count);

/* For calls that may block for the store. */
#define WITHOUT_GIL(call)                                                                                    \
    do {                                                                                                     \
        PyThreadState *blocked = PyEval_SaveThread();                                                        \
        call;                                                                                                \
        PyEval_RestoreThread(blocked);                                                                       \
    } while (0)

void *object_new(PyTypeObject *type);
void object_free(void *object);

/* ---- store.c ---- */

typedef struct store_object {
    PyObject ob_base;
    onelock_store *handle; /* a close only shuts it down, so it is valid as long as this object */
    bool closed;
    pid_t pid;
    PyObject *notifier;      /* gets the events */
    atomic_uint event_kinds; /* a bit for each kind that it gets */
} store_object;

extern PyType_Spec store_spec;

/* NULL, with an exception set, after a close. */
onelock_store *store_handle(const store_object *store);

/* In a forked child, where the mutexes of the parent's objects may stay locked for ever. */
bool store_is_inherited(const store_object *store);

/* ---- notifier.c ---- */

/* A wakeup is a completion that any thread may post. The notifier then reports its number. */
extern PyType_Spec notifier_spec;
onelock_queue *notifier_queue(PyObject *notifier);

/* NULL with an exception set. */
onelock_completion *wakeup_new(PyObject *notifier, long long number);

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

/* ---- status.c and jobs.c: more methods of the store ---- */

PyObject *store_status(store_object *store, PyObject *arguments);
PyObject *store_break(store_object *store, PyObject *arguments);
PyObject *store_histories(store_object *store, PyObject *arguments);
PyObject *store_add_jobs(store_object *store, PyObject *jobs);
PyObject *store_count_jobs(store_object *store, PyObject *nothing);

/* Jobs from a tuple of tuples, which must outlast them. */
typedef struct job_list {
    size_t count;
    onelock_new_job *jobs;
    onelock_receipt *receipts;
} job_list;

/* False with an exception set. Free the list in either case. */
bool job_list_read(job_list *list, PyObject *jobs);
PyObject *job_list_receipts(const job_list *list);
void job_list_free(job_list *list);

/* ---- One file for each ---- */

extern PyType_Spec dispatcher_spec;
extern PyType_Spec schedule_spec;
extern PyType_Spec statements_spec;

extern PyType_Spec hold_spec;
extern PyType_Spec call_spec;

#endif
