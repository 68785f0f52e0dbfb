/* Bell: one descriptor through which all of an event loop's waits are woken. */
#include "native.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Outlives its Python object while chimes use it. */
typedef struct bell {
    atomic_size_t users;
    int fd;
    pthread_mutex_t mutex; /* guards `rung`, and each chime's `pending` */
    TAILQ_HEAD(, chime) rung;
} bell;

typedef struct bell_object {
    PyObject ob_base;
    bell *bell;
} bell_object;

static void bell_drop(bell *bell)
{
    if (bell && --bell->users == 0) {
        close(bell->fd);
        free(bell);
    }
}

void chime_begin(chime *chime, PyObject *bell, long long number)
{
    *chime = (struct chime){.bell = ((bell_object *)bell)->bell, .number = number};
    chime->bell->users++;
}

void chime_ring(chime *chime)
{
    bell *bell = chime->bell;
    pthread_mutex_lock(&bell->mutex);
    bool was_silent = TAILQ_EMPTY(&bell->rung);
    if (!chime->pending) {
        chime->pending = true;
        TAILQ_INSERT_TAIL(&bell->rung, chime, in_bell);
    }
    pthread_mutex_unlock(&bell->mutex);
    if (was_silent) {
        eventfd_write(bell->fd, 1);
    }
}

static void silence(chime *chime)
{
    if (chime->pending) {
        chime->pending = false;
        TAILQ_REMOVE(&chime->bell->rung, chime, in_bell);
    }
}

void chime_end(chime *chime)
{
    pthread_mutex_lock(&chime->bell->mutex);
    silence(chime);
    pthread_mutex_unlock(&chime->bell->mutex);
    bell_drop(chime->bell);
}

static PyObject *bell_new(PyTypeObject *type, PyObject *Py_UNUSED(arguments), PyObject *Py_UNUSED(keywords))
{
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd < 0) {
        return PyErr_SetFromErrno(PyExc_OSError);
    }
    bell *made = malloc(sizeof *made);
    bell_object *object = made ? object_new(type) : NULL;
    if (!object) {
        free(made);
        close(fd);
        return PyErr_NoMemory();
    }
    *made = (bell){.users = 1, .fd = fd, .mutex = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&made->rung);
    object->bell = made;
    return (PyObject *)object;
}

static void bell_free(bell_object *object)
{
    bell_drop(object->bell);
    object_free(object);
}

static PyObject *bell_fileno(bell_object *object, PyObject *Py_UNUSED(nothing))
{
    return PyLong_FromLong(object->bell->fd);
}

static PyObject *bell_take(bell_object *object, PyObject *Py_UNUSED(nothing))
{
    bell *bell = object->bell;
    long long number = 0;
    pthread_mutex_lock(&bell->mutex);
    chime *first = TAILQ_FIRST(&bell->rung);
    if (first) {
        number = first->number;
        silence(first);
    } else {
        eventfd_t rings;
        eventfd_read(bell->fd, &rings);
    }
    pthread_mutex_unlock(&bell->mutex);
    return PyLong_FromLongLong(number);
}

static PyMethodDef methods[] = {
    METHOD("fileno", bell_fileno, METH_NOARGS),
    METHOD("take", bell_take, METH_NOARGS),
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, bell_new},
    {Py_tp_dealloc, bell_free},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec bell_spec = {"onelock._native.Bell", sizeof(bell_object), 0, Py_TPFLAGS_DEFAULT, slots};
