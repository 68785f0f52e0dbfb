/* Notifier: a completion queue, whose one descriptor wakes all of an event loop's waits. */
#include "native.h"

#include <unistd.h>

typedef struct notifier {
    PyObject ob_base;
    onelock_queue *queue;
    onelock_completion *own_wakeup;
    pid_t pid;
} notifier;

onelock_queue *notifier_queue(PyObject *object)
{
    return ((notifier *)object)->queue;
}

onelock_completion *wakeup_new(PyObject *notifier, long long number)
{
    onelock_completion *wakeup = NULL;
    onelock_error error;
    if (onelock_completion_new(notifier_queue(notifier), (uint64_t)number, &wakeup, &error) != ONELOCK_OK) {
        raise_error(&error);
    }
    return wakeup;
}

static PyObject *notifier_new(PyTypeObject *type, PyObject *Py_UNUSED(arguments),
                              PyObject *Py_UNUSED(keywords))
{
    notifier *made = object_new(type);
    if (!made) {
        return NULL;
    }
    made->pid = getpid();
    onelock_error error;
    if (onelock_queue_new(&made->queue, &error) != ONELOCK_OK ||
        onelock_completion_new(made->queue, UINT64_MAX, &made->own_wakeup, &error) != ONELOCK_OK) {
        Py_DECREF(made);
        return raise_error(&error);
    }
    return (PyObject *)made;
}

static void notifier_free(notifier *notifier)
{
    if (notifier->pid == getpid()) {
        onelock_completion_free(notifier->own_wakeup);
        onelock_queue_free(notifier->queue);
    }
    object_free(notifier);
}

static PyObject *notifier_fileno(notifier *notifier, PyObject *Py_UNUSED(nothing))
{
    return PyLong_FromLong(onelock_queue_fd(notifier->queue));
}

static PyObject *notifier_wake(notifier *notifier, PyObject *Py_UNUSED(nothing))
{
    if (notifier->pid == getpid()) {
        onelock_post_wake(notifier->own_wakeup);
    }
    Py_RETURN_NONE;
}

/* In a forked child it gives nothing, because the descriptor is still the parent's. */
static bool take(notifier *notifier, uint64_t *number, const onelock_event **event)
{
    return notifier->pid == getpid() && onelock_queue_take(notifier->queue, 0, number, event);
}

static PyObject *notifier_take(notifier *notifier, PyObject *Py_UNUSED(nothing))
{
    uint64_t number;
    const onelock_event *event;
    return PyLong_FromLongLong(take(notifier, &number, &event) ? (long long)number : 0);
}

static PyObject *notifier_take_event(notifier *notifier, PyObject *Py_UNUSED(nothing))
{
    uint64_t number;
    const onelock_event *event = NULL;
    while (!event) {
        if (!take(notifier, &number, &event)) {
            Py_RETURN_NONE;
        }
    }
    PyObject *keys = PyList_New(0);
    for (size_t i = 0; keys && i < event->key_count; i++) {
        list_append(&keys, PyBytes_FromString(event->keys[i]));
    }
    return Py_BuildValue("isyNKLL", (int)event->kind, onelock_status_name(event->status), event->message,
                         keys, (unsigned long long)event->token, (long long)event->wait_us,
                         (long long)event->hold_us);
}

static PyMethodDef methods[] = {
    METHOD("fileno", notifier_fileno, METH_NOARGS),
    METHOD("wake", notifier_wake, METH_NOARGS),
    METHOD("take", notifier_take, METH_NOARGS),
    METHOD("take_event", notifier_take_event, METH_NOARGS),
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, notifier_new},
    {Py_tp_dealloc, notifier_free},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec notifier_spec = {"onelock._native.Notifier", sizeof(notifier), 0, Py_TPFLAGS_DEFAULT, slots};
