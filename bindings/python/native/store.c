/* Handle: one process's handle on a store. */
#include "native.h"

#include <onelock/ticket.h>
#include <unistd.h>

onelock_store *store_handle(const store_object *store)
{
    if (store->closed) {
        raise_invalid("the store is closed");
        return NULL;
    }
    return store->handle;
}

bool store_is_inherited(const store_object *store)
{
    return store->pid != getpid();
}

static void post_event(const onelock_event *event, void *data)
{
    store_object *store = data;
    if (store->event_kinds >> event->kind & 1) {
        onelock_post_event(event, notifier_queue(store->notifier));
    }
}

static PyObject *store_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    const char *url;
    Py_ssize_t url_length;
    long long ttl_ms;
    long long timeout_ms;
    PyObject *notifier;
    if (!PyArg_ParseTuple(arguments, "z#LLO!", &url, &url_length, &ttl_ms, &timeout_ms, notifier_type,
                          &notifier)) {
        return NULL;
    }
    store_object *store = object_new(type);
    if (!store) {
        return NULL;
    }
    store->pid = getpid();
    store->notifier = Py_NewRef(notifier);
    const onelock_config *config = ONELOCK_CONFIG(.ttl_ms = ttl_ms, .timeout_ms = timeout_ms,
                                                  .on_event = post_event, .on_event_data = store);
    onelock_error error;
    /* With the GIL, which keeps Python from changing the environment meanwhile. No server is contacted. */
    if (onelock_open(url, config, &store->handle, &error) != ONELOCK_OK) {
        Py_DECREF(store);
        return raise_error(&error);
    }
    return (PyObject *)store;
}

static PyObject *store_close(store_object *store, PyObject *Py_UNUSED(nothing))
{
    store->closed = true;
    WITHOUT_GIL(onelock_shutdown(store->handle));
    Py_RETURN_NONE;
}

static void store_free(store_object *store)
{
    WITHOUT_GIL(onelock_close(store->handle));
    Py_DECREF(store->notifier);
    object_free(store);
}

static PyObject *store_name(store_object *store, PyObject *Py_UNUSED(nothing))
{
    return PyUnicode_DecodeFSDefault(onelock_store_name(store->handle));
}

static PyObject *store_report_events(store_object *store, PyObject *arguments)
{
    unsigned kinds;
    if (!PyArg_ParseTuple(arguments, "I", &kinds)) {
        return NULL;
    }
    store->event_kinds = kinds;
    Py_RETURN_NONE;
}

static PyObject *store_forget(store_object *store, PyObject *key_object)
{
    const char *key = PyBytes_AsString(key_object);
    if (!key || !store_handle(store)) {
        return NULL;
    }
    bool forgotten;
    onelock_error error;
    WITHOUT_GIL(onelock_forget(store->handle, key, &forgotten, &error));
    return error.status == ONELOCK_OK ? PyBool_FromLong(forgotten) : raise_error(&error);
}

static PyObject *store_check_tickets(store_object *store, PyObject *Py_UNUSED(nothing))
{
    onelock_error error;
    onelock_tickets_check(store->handle, &error);
    return none_or_error(&error);
}

static PyObject *store_change_ticket(store_object *store, PyObject *arguments)
{
    const char *ticket;
    long long for_ms;
    if (!PyArg_ParseTuple(arguments, "yL", &ticket, &for_ms) || !store_handle(store)) {
        return NULL;
    }
    onelock_error error;
    WITHOUT_GIL(for_ms ? onelock_ticket_extend(store->handle, ticket, for_ms, &error)
                       : onelock_ticket_release(store->handle, ticket, &error));
    return none_or_error(&error);
}

static PyMethodDef methods[] = {
    METHOD("close", store_close, METH_NOARGS),
    METHOD("name", store_name, METH_NOARGS),
    METHOD("report_events", store_report_events, METH_VARARGS),
    METHOD("forget", store_forget, METH_O),
    METHOD("check_tickets", store_check_tickets, METH_NOARGS),
    METHOD("change_ticket", store_change_ticket, METH_VARARGS),
    METHOD("status", store_status, METH_VARARGS),
    METHOD("break_lock", store_break, METH_VARARGS),
    METHOD("histories", store_histories, METH_VARARGS),
    METHOD("add_jobs", store_add_jobs, METH_O),
    METHOD("count_jobs", store_count_jobs, METH_NOARGS),
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, store_new},
    {Py_tp_dealloc, store_free},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec store_spec = {"onelock._native.Handle", sizeof(store_object), 0,
                          Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
