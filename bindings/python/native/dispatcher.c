/* Dispatcher: claims jobs, which Python pulls and finishes. */
#include "native.h"

#include <onelock/binding_jobs.h>

typedef struct dispatcher {
    PyObject ob_base;
    store_object *store;
    onelock_dispatcher *dispatcher;
    onelock_completion *wakeup;
    bool running;
} dispatcher;

static onelock_status start(dispatcher *made, const onelock_dispatcher_options *options,
                            const char *const *types, size_t count, onelock_error *error)
{
    onelock_status status = onelock_dispatcher_new(made->store->handle, options, &made->dispatcher, error);
    for (size_t i = 0; status == ONELOCK_OK && i < count; i++) {
        status = onelock_dispatcher_pull(made->dispatcher, types[i], error);
    }
    if (status == ONELOCK_OK) {
        status = onelock_dispatcher_start(made->dispatcher, true, onelock_post_wake, made->wakeup, error);
    }
    made->running = status == ONELOCK_OK;
    return status;
}

static PyObject *dispatcher_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    store_object *store;
    PyObject *notifier;
    PyObject *type_names;
    Py_ssize_t workers;
    long long retry_ms;
    int drain;
    if (!PyArg_ParseTuple(arguments, "O!O!O!nLp", store_type, &store, notifier_type, &notifier, &PyTuple_Type,
                          &type_names, &workers, &retry_ms, &drain) ||
        !store_handle(store)) {
        return NULL;
    }
    dispatcher *made = object_new(type);
    if (!made) {
        return NULL;
    }
    made->store = (store_object *)Py_NewRef((PyObject *)store);
    made->wakeup = wakeup_new(notifier, 1);
    size_t count;
    const char **types = made->wakeup ? read_texts(type_names, &count) : NULL;
    onelock_error error;
    if (types) {
        WITHOUT_GIL(start(
            made,
            ONELOCK_DISPATCHER_OPTIONS(.most_workers = (size_t)workers, .retry_ms = retry_ms, .drain = drain),
            types, count, &error));
    }
    if (!made->running) {
        Py_CLEAR(made);
    }
    PyObject *result = made || !types ? (PyObject *)made : raise_error(&error);
    PyMem_Free(types);
    return result;
}

/* One that still runs cannot be freed. That happens only when the interpreter exits. */
static void dispatcher_free(dispatcher *dispatcher)
{
    if (!dispatcher->running && !store_is_inherited(dispatcher->store)) {
        WITHOUT_GIL(onelock_dispatcher_free(dispatcher->dispatcher));
        onelock_completion_free(dispatcher->wakeup);
    }
    if (!dispatcher->running) {
        Py_DECREF(dispatcher->store);
    }
    object_free(dispatcher);
}

/* Python logs a handler's failures itself. */
static bool is_wanted(const onelock_notice *notice)
{
    return notice->kind != ONELOCK_NOTICE_EVENT || notice->event->kind == ONELOCK_DISPATCH_STORE_ERROR;
}

static PyObject *dispatcher_take(dispatcher *dispatcher, PyObject *Py_UNUSED(nothing))
{
    const onelock_notice *notice;
    do {
        notice = onelock_dispatcher_take(dispatcher->dispatcher);
    } while (notice && !is_wanted(notice));
    if (!notice) {
        Py_RETURN_NONE;
    }
    unsigned long long handle = notice->handle;
    const onelock_job *job = notice->job;
    if (notice->kind == ONELOCK_NOTICE_RUN) {
        return Py_BuildValue("sK(Lyy#i)", "run", handle, (long long)job->id, job->type, job->payload,
                             (Py_ssize_t)job->payload_size, (int)job->attempt);
    }
    if (notice->kind == ONELOCK_NOTICE_EVENT) {
        return Py_BuildValue("sKy", "store error", handle, notice->event->message);
    }
    dispatcher->running = notice->kind != ONELOCK_NOTICE_ENDED;
    return Py_BuildValue("sKN", dispatcher->running ? "stop" : "ended", handle,
                         notice->reason.status == ONELOCK_OK ? Py_NewRef(Py_None)
                                                             : exception_for(&notice->reason));
}

static PyObject *dispatcher_finish(dispatcher *dispatcher, PyObject *arguments)
{
    unsigned long long handle;
    const char *failure;
    Py_ssize_t length;
    int is_permanent;
    if (!PyArg_ParseTuple(arguments, "Kz#p", &handle, &failure, &length, &is_permanent)) {
        return NULL;
    }
    onelock_status result = !failure ? ONELOCK_OK : is_permanent ? ONELOCK_INVALID : ONELOCK_FAILED;
    onelock_error error;
    onelock_dispatcher_finish(dispatcher->dispatcher, handle, result, failure, &error);
    return none_or_error(&error);
}

static PyObject *dispatcher_stop(dispatcher *dispatcher, PyObject *arguments)
{
    long long grace_ms;
    if (!PyArg_ParseTuple(arguments, "L", &grace_ms)) {
        return NULL;
    }
    if (!store_is_inherited(dispatcher->store)) {
        onelock_dispatcher_stop(dispatcher->dispatcher, grace_ms);
    }
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    METHOD("take", dispatcher_take, METH_NOARGS),
    METHOD("finish", dispatcher_finish, METH_VARARGS),
    METHOD("stop", dispatcher_stop, METH_VARARGS),
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, dispatcher_new},
    {Py_tp_dealloc, dispatcher_free},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec dispatcher_spec = {"onelock._native.Dispatcher", sizeof(dispatcher), 0, Py_TPFLAGS_DEFAULT,
                               slots};
