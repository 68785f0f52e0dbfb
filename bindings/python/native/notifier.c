/* Notifier: one descriptor through which all of an event loop's waits are woken. */
#include "native.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Outlives its Python object while wakeups use it. */
typedef struct notifier {
    atomic_size_t users;
    int fd;
    pthread_mutex_t mutex; /* guards `queue`, and each wakeup's `pending` */
    TAILQ_HEAD(, wakeup) queue;
} notifier;

typedef struct notifier_object {
    PyObject ob_base;
    notifier *notifier;
} notifier_object;

static void notifier_unref(notifier *notifier)
{
    if (notifier && --notifier->users == 0) {
        close(notifier->fd);
        free(notifier);
    }
}

void wakeup_init(wakeup *wakeup, PyObject *notifier, long long number)
{
    *wakeup = (struct wakeup){.notifier = ((notifier_object *)notifier)->notifier, .number = number};
    wakeup->notifier->users++;
}

void wakeup_send(wakeup *wakeup)
{
    notifier *notifier = wakeup->notifier;
    pthread_mutex_lock(&notifier->mutex);
    bool was_empty = TAILQ_EMPTY(&notifier->queue);
    if (!wakeup->pending) {
        wakeup->pending = true;
        TAILQ_INSERT_TAIL(&notifier->queue, wakeup, in_queue);
    }
    pthread_mutex_unlock(&notifier->mutex);
    if (was_empty) {
        eventfd_write(notifier->fd, 1);
    }
}

static void dequeue(wakeup *wakeup)
{
    if (wakeup->pending) {
        wakeup->pending = false;
        TAILQ_REMOVE(&wakeup->notifier->queue, wakeup, in_queue);
    }
}

void wakeup_destroy(wakeup *wakeup)
{
    pthread_mutex_lock(&wakeup->notifier->mutex);
    dequeue(wakeup);
    pthread_mutex_unlock(&wakeup->notifier->mutex);
    notifier_unref(wakeup->notifier);
}

static PyObject *notifier_new(PyTypeObject *type, PyObject *Py_UNUSED(arguments),
                              PyObject *Py_UNUSED(keywords))
{
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd < 0) {
        return PyErr_SetFromErrno(PyExc_OSError);
    }
    notifier *made = malloc(sizeof *made);
    notifier_object *object = made ? object_new(type) : NULL;
    if (!object) {
        free(made);
        close(fd);
        return PyErr_NoMemory();
    }
    *made = (notifier){.users = 1, .fd = fd, .mutex = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&made->queue);
    object->notifier = made;
    return (PyObject *)object;
}

static void notifier_free(notifier_object *object)
{
    notifier_unref(object->notifier);
    object_free(object);
}

static PyObject *notifier_fileno(notifier_object *object, PyObject *Py_UNUSED(nothing))
{
    return PyLong_FromLong(object->notifier->fd);
}

static PyObject *notifier_take(notifier_object *object, PyObject *Py_UNUSED(nothing))
{
    notifier *notifier = object->notifier;
    long long number = 0;
    pthread_mutex_lock(&notifier->mutex);
    wakeup *first = TAILQ_FIRST(&notifier->queue);
    if (first) {
        number = first->number;
        dequeue(first);
    } else {
        eventfd_t count;
        eventfd_read(notifier->fd, &count);
    }
    pthread_mutex_unlock(&notifier->mutex);
    return PyLong_FromLongLong(number);
}

static PyMethodDef methods[] = {
    METHOD("fileno", notifier_fileno, METH_NOARGS),
    METHOD("take", notifier_take, METH_NOARGS),
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, notifier_new},
    {Py_tp_dealloc, notifier_free},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec notifier_spec = {"onelock._native.Notifier", sizeof(notifier_object), 0, Py_TPFLAGS_DEFAULT,
                             slots};
