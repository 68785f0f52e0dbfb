/* Hold: one use of some keys. Entering and leaving are written in C, so that no KeyboardInterrupt can come
 * between the grant and the block, or between the block and the release. */
#include "native.h"

#include <unistd.h>

typedef struct hold {
    PyObject ob_base;
    PyObject *arguments; /* owns the store and the strings below */
    store_object *store;
    const char **keys;
    size_t count;
    onelock_options options;
    bool used;
    onelock_lock *lock;
    PyObject *tokens; /* NULL before the grant */
    request *request;
} hold;

static bool read_keys(hold *hold, PyObject *keys)
{
    hold->count = (size_t)PyTuple_Size(keys);
    hold->keys = PyMem_Malloc(hold->count * sizeof *hold->keys);
    if (!hold->keys) {
        PyErr_NoMemory();
        return false;
    }
    for (size_t i = 0; i < hold->count; i++) {
        hold->keys[i] = PyBytes_AsString(PyTuple_GetItem(keys, (Py_ssize_t)i));
        if (!hold->keys[i]) {
            return false;
        }
    }
    return true;
}

static PyObject *hold_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    store_object *store;
    PyObject *keys;
    long long wait_ms;
    long long max_hold_ms;
    const char *label;
    Py_ssize_t label_length;
    int reentrant;
    int shared;
    unsigned permits;
    if (!PyArg_ParseTuple(arguments, "O!O!LLz#ppI", store_type, &store, &PyTuple_Type, &keys, &wait_ms,
                          &max_hold_ms, &label, &label_length, &reentrant, &shared, &permits)) {
        return NULL;
    }
    hold *made = object_new(type);
    if (!made) {
        return NULL;
    }
    made->arguments = Py_NewRef(arguments);
    made->store = store;
    made->options = *ONELOCK_OPTIONS(.wait_ms = wait_ms, .max_hold_ms = max_hold_ms, .label = label,
                                     .reentrant = reentrant, .shared = shared, .permits = permits);
    if (!read_keys(made, keys)) {
        Py_CLEAR(made);
    }
    return (PyObject *)made;
}

static void abandon(hold *hold)
{
    if (hold->request && !store_is_inherited(hold->store)) {
        request_abandon(hold->request);
    }
    hold->request = NULL;
    release_in_background(hold->lock);
    hold->lock = NULL;
}

static void hold_free(hold *hold)
{
    abandon(hold);
    PyMem_Free(hold->keys);
    Py_XDECREF(hold->tokens);
    Py_XDECREF(hold->arguments);
    object_free(hold);
}

/* A second use is refused even after the first has ended. So code that shares a Lock between threads fails in
 * its tests, and not only under load. */
static bool mark_used(hold *hold)
{
    if (hold->used) {
        raise_invalid("a Lock serves one `with` block: call store.lock() for each");
        return false;
    }
    hold->used = true;
    return true;
}

/* Takes ownership of the lock. The tokens are copied, so that they can be read after the release. */
static PyObject *accept_grant(hold *hold, onelock_lock *lock)
{
    hold->lock = lock;
    hold->tokens = PyTuple_New((Py_ssize_t)hold->count);
    for (size_t i = 0; hold->tokens && i < hold->count; i++) {
        PyObject *token = PyLong_FromUnsignedLongLong(onelock_token_at(lock, i));
        if (!token || PyTuple_SetItem(hold->tokens, (Py_ssize_t)i, token) != 0) {
            Py_CLEAR(hold->tokens);
        }
    }
    if (!hold->tokens) {
        abandon(hold);
        return NULL;
    }
    return Py_NewRef((PyObject *)hold);
}

typedef struct blocked_thread {
    PyThreadState *state;
    pthread_rwlock_t *close_lock; /* NULL once it is unlocked */
    bool interrupted;
} blocked_thread;

static void unlock_close_lock(blocked_thread *thread)
{
    if (thread->close_lock) {
        pthread_rwlock_unlock(thread->close_lock);
        thread->close_lock = NULL;
    }
}

static bool run_signal_handlers(void *data)
{
    blocked_thread *thread = data;
    unlock_close_lock(thread);
    /* Only the main thread runs signal handlers. Another thread must not take the GIL here, because an
     * exiting interpreter would end it. */
    if (!thread->interrupted && gettid() == getpid()) {
        PyEval_RestoreThread(thread->state);
        thread->interrupted = PyErr_CheckSignals() != 0;
        thread->state = PyEval_SaveThread();
    }
    return !thread->interrupted;
}

static PyObject *hold_enter(hold *hold, PyObject *Py_UNUSED(nothing))
{
    onelock_store *store = mark_used(hold) ? store_begin_call(hold->store) : NULL;
    if (!store) {
        return NULL;
    }
    blocked_thread thread = {.close_lock = &hold->store->close_lock};
    onelock_options options = hold->options;
    options.keep_waiting = run_signal_handlers;
    options.keep_waiting_data = &thread;
    onelock_lock *lock;
    onelock_error error;
    thread.state = PyEval_SaveThread();
    onelock_acquire_all(store, hold->keys, hold->count, &options, &lock, &error);
    unlock_close_lock(&thread);
    if (thread.interrupted) {
        onelock_release(lock, NULL);
    }
    PyEval_RestoreThread(thread.state);
    if (thread.interrupted) {
        return NULL;
    }
    return lock ? accept_grant(hold, lock) : raise_error(&error);
}

/* An unconfirmed release is not an error: the work was done under the lock, and the library retries. */
static PyObject *report_release(const onelock_error *result, PyObject *raised_in_block)
{
    if (result->status == ONELOCK_LOST && raised_in_block == Py_None) {
        return raise_error(result);
    }
    if (result->status == ONELOCK_LOST) {
        /* Python 3.10 has no notes. */
        Py_XDECREF(PyObject_CallMethod(raised_in_block, "add_note", "N",
                                       PyUnicode_FromFormat("onelock: %s", result->message)));
        PyErr_Clear();
    }
    Py_RETURN_NONE;
}

static PyObject *hold_exit(hold *hold, PyObject *arguments)
{
    PyObject *raised = PyTuple_GetItem(arguments, 1);
    if (!raised) {
        return NULL;
    }
    onelock_lock *lock = hold->lock;
    hold->lock = NULL;
    onelock_error result;
    PyThreadState *thread = PyEval_SaveThread();
    onelock_release(lock, &result);
    PyEval_RestoreThread(thread);
    return report_release(&result, raised);
}

static PyObject *hold_start_acquire(hold *hold, PyObject *arguments)
{
    PyObject *notifier;
    long long number;
    onelock_options options = hold->options;
    if (!PyArg_ParseTuple(arguments, "O!Ls", notifier_type, &notifier, &number, &options.owner)) {
        return NULL;
    }
    onelock_store *store = mark_used(hold) ? store_handle(hold->store) : NULL;
    if (!store) {
        return NULL;
    }
    hold->request = request_acquire(store, hold->keys, hold->count, options, notifier, number);
    return hold->request ? Py_NewRef(Py_None) : NULL;
}

static PyObject *hold_start_release(hold *hold, PyObject *arguments)
{
    PyObject *notifier;
    long long number;
    if (!PyArg_ParseTuple(arguments, "O!L", notifier_type, &notifier, &number)) {
        return NULL;
    }
    if (!hold->lock) {
        return raise_invalid("the lock is not held");
    }
    hold->request = request_release(hold->lock, notifier, number);
    if (!hold->request) {
        return NULL;
    }
    hold->lock = NULL;
    Py_RETURN_NONE;
}

static bool collect(hold *hold, onelock_lock **lock, onelock_error *result)
{
    if (!hold->request || !request_collect(hold->request, lock, result)) {
        raise_invalid("no request has ended");
        return false;
    }
    abandon(hold);
    return true;
}

static PyObject *hold_finish_acquire(hold *hold, PyObject *Py_UNUSED(nothing))
{
    onelock_lock *lock;
    onelock_error result;
    if (!collect(hold, &lock, &result)) {
        return NULL;
    }
    return lock ? accept_grant(hold, lock) : raise_error(&result);
}

static PyObject *hold_finish_release(hold *hold, PyObject *raised_in_block)
{
    onelock_lock *none;
    onelock_error result;
    return collect(hold, &none, &result) ? report_release(&result, raised_in_block) : NULL;
}

static PyObject *hold_cancel(hold *hold, PyObject *Py_UNUSED(nothing))
{
    if (hold->request) {
        request_cancel(hold->request);
    }
    Py_RETURN_NONE;
}

static PyObject *hold_abandon(hold *hold, PyObject *Py_UNUSED(nothing))
{
    abandon(hold);
    Py_RETURN_NONE;
}

static PyObject *hold_tokens(hold *hold, PyObject *Py_UNUSED(nothing))
{
    return hold->tokens ? Py_NewRef(hold->tokens) : raise_invalid("there is no token before the grant");
}

static PyObject *hold_remaining_ms(hold *hold, PyObject *Py_UNUSED(nothing))
{
    return PyLong_FromLongLong(hold->lock ? onelock_remaining_ms(hold->lock) : 0);
}

static PyMethodDef methods[] = {
    METHOD("__enter__", hold_enter, METH_NOARGS),
    METHOD("__exit__", hold_exit, METH_VARARGS),
    METHOD("_start_acquire", hold_start_acquire, METH_VARARGS),
    METHOD("_finish_acquire", hold_finish_acquire, METH_NOARGS),
    METHOD("_start_release", hold_start_release, METH_VARARGS),
    METHOD("_finish_release", hold_finish_release, METH_O),
    METHOD("_cancel", hold_cancel, METH_NOARGS),
    METHOD("_abandon", hold_abandon, METH_NOARGS),
    METHOD("_tokens", hold_tokens, METH_NOARGS),
    METHOD("_remaining_ms", hold_remaining_ms, METH_NOARGS),
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, hold_new},
    {Py_tp_dealloc, hold_free},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec hold_spec = {"onelock._native.Hold", sizeof(hold), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                         slots};
