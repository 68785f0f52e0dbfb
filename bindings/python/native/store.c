/* Handle: one process's handle on a store. */
#include "native.h"

#include <unistd.h>

onelock_store *store_handle(const store_object *store)
{
    if (!store->handle) {
        raise_invalid("the store is closed");
    }
    return store->handle;
}

onelock_store *store_begin_call(store_object *store)
{
    if (store->handle) {
        pthread_rwlock_rdlock(&store->close_lock);
    }
    return store_handle(store);
}

bool store_is_inherited(const store_object *store)
{
    return store->pid != getpid();
}

static PyObject *store_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    const char *url;
    Py_ssize_t url_length;
    long long ttl_ms;
    long long timeout_ms;
    if (!PyArg_ParseTuple(arguments, "z#LL", &url, &url_length, &ttl_ms, &timeout_ms)) {
        return NULL;
    }
    store_object *store = object_new(type);
    if (!store) {
        return NULL;
    }
    store->pid = getpid();
    store->close_lock = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
    onelock_error error;
    /* With the GIL, which keeps Python from changing the environment meanwhile. No server is contacted. */
    if (onelock_open(url, ONELOCK_CONFIG(.ttl_ms = ttl_ms, .timeout_ms = timeout_ms), &store->handle,
                     &error) != ONELOCK_OK) {
        Py_DECREF(store);
        return raise_error(&error);
    }
    return (PyObject *)store;
}

static void close_handle(store_object *store)
{
    onelock_store *handle = store->handle;
    store->handle = NULL;
    if (handle && !store_is_inherited(store)) {
        PyThreadState *thread = PyEval_SaveThread();
        pthread_rwlock_wrlock(&store->close_lock);
        pthread_rwlock_unlock(&store->close_lock);
        onelock_close(handle);
        PyEval_RestoreThread(thread);
    }
}

static PyObject *store_close(store_object *store, PyObject *Py_UNUSED(nothing))
{
    close_handle(store);
    Py_RETURN_NONE;
}

static void store_free(store_object *store)
{
    close_handle(store);
    object_free(store);
}

static PyObject *store_name(store_object *store, PyObject *Py_UNUSED(nothing))
{
    const onelock_store *handle = store_handle(store);
    return handle ? PyUnicode_DecodeFSDefault(onelock_store_name(handle)) : NULL;
}

static PyObject *store_forget(store_object *store, PyObject *key_object)
{
    const char *key = PyBytes_AsString(key_object);
    onelock_store *handle = key ? store_begin_call(store) : NULL;
    if (!handle) {
        return NULL;
    }
    bool forgotten;
    onelock_error error;
    PyThreadState *thread = PyEval_SaveThread();
    onelock_forget(handle, key, &forgotten, &error);
    pthread_rwlock_unlock(&store->close_lock);
    PyEval_RestoreThread(thread);
    return error.status == ONELOCK_OK ? PyBool_FromLong(forgotten) : raise_error(&error);
}

static PyMethodDef methods[] = {
    METHOD("close", store_close, METH_NOARGS),
    METHOD("name", store_name, METH_NOARGS),
    METHOD("forget", store_forget, METH_O),
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, store_new},
    {Py_tp_dealloc, store_free},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec store_spec = {"onelock._native.Handle", sizeof(store_object), 0, Py_TPFLAGS_DEFAULT, slots};
