/* Hold: one use of some keys. Entering and leaving are written in C, so that no KeyboardInterrupt can come
 * between the grant and the block, or between the block and the release. */
#include "native.h"

#include <onelock/ticket.h>
#include <structmember.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef struct hold {
    PyObject ob_base;
    PyObject *arguments; /* owns the store and the strings below */
    store_object *store;
    PyObject *key_tuple;
    PyObject *option_tuple;
    const char **keys;
    size_t count;
    onelock_options options;
    bool used;
    onelock_lock *lock;
    PyObject *tokens; /* NULL before the grant */
    request *request;
    PyObject *owner;    /* its name */
    PyObject *flow;     /* unless the caller named an owner; kept until the release */
    bool python_leaves; /* then _prepare has acquired, and __exit__ calls _leave */
    onelock_completion *loss;
} hold;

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
    long long min_hold_ms;
    PyObject *options;
    PyObject *owner;
    if (!PyArg_ParseTuple(arguments, "O!O!O!", store_type, &store, &PyTuple_Type, &keys, &PyTuple_Type,
                          &options) ||
        !PyArg_ParseTuple(options, "LLz#ppILO", &wait_ms, &max_hold_ms, &label, &label_length, &reentrant,
                          &shared, &permits, &min_hold_ms, &owner)) {
        return NULL;
    }
    hold *made = object_new(type);
    if (!made) {
        return NULL;
    }
    made->arguments = Py_NewRef(arguments);
    made->store = store;
    made->key_tuple = keys;
    made->option_tuple = options;
    made->owner = Py_NewRef(owner);
    made->options = *ONELOCK_OPTIONS(.wait_ms = wait_ms, .max_hold_ms = max_hold_ms, .label = label,
                                     .reentrant = reentrant, .shared = shared, .permits = permits,
                                     .min_hold_ms = min_hold_ms);
    made->keys = read_texts(keys, &made->count);
    if (!made->keys) {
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
    bool may_post = hold->request || store_is_inherited(hold->store);
    abandon(hold);
    onelock_completion_free(may_post ? NULL : hold->loss);
    Py_XDECREF(hold->flow);
    Py_XDECREF(hold->owner);
    PyMem_Free(hold->keys);
    Py_XDECREF(hold->tokens);
    Py_XDECREF(hold->arguments);
    object_free(hold);
}

/* A second use is refused even after the first has ended. So code that shares a Lock between threads fails in
 * its tests, and not only under load. */
static PyObject *hold_begin(hold *hold, PyObject *current_flow)
{
    if (hold->used) {
        return raise_invalid("a Lock serves one `with` block: call store.lock() for each");
    }
    hold->used = true;
    if (hold->owner == Py_None) {
        hold->flow = PyObject_CallNoArgs(current_flow);
        PyObject *name = hold->flow ? PyList_GetItem(hold->flow, 0) : NULL;
        if (!name) {
            return NULL;
        }
        Py_DECREF(hold->owner);
        hold->owner = Py_NewRef(name);
    }
    hold->options.owner = PyBytes_AsString(hold->owner);
    return hold->options.owner ? Py_NewRef(Py_None) : NULL;
}

static PyObject *hold_set_options(hold *hold, PyObject *arguments)
{
    PyObject *owner;
    int reentrant;
    long long wait_ms;
    if (!PyArg_ParseTuple(arguments, "SpL", &owner, &reentrant, &wait_ms)) {
        return NULL;
    }
    Py_INCREF(owner);
    Py_DECREF(hold->owner);
    hold->owner = owner;
    hold->options.owner = PyBytes_AsString(owner);
    hold->options.reentrant |= reentrant;
    hold->options.wait_ms = wait_ms;
    Py_RETURN_NONE;
}

static PyObject *hold_leave_in_python(hold *hold, PyObject *Py_UNUSED(nothing))
{
    hold->python_leaves = true;
    Py_RETURN_NONE;
}

static PyObject *hold_forget_flow(hold *hold, PyObject *Py_UNUSED(nothing))
{
    Py_CLEAR(hold->flow);
    Py_RETURN_NONE;
}

static PyObject *hold_watch_loss(hold *hold, PyObject *arguments)
{
    PyObject *notifier;
    long long number;
    if (!PyArg_ParseTuple(arguments, "O!L", notifier_type, &notifier, &number) ||
        !(hold->loss = wakeup_new(notifier, number))) {
        return NULL;
    }
    hold->options.on_lost = onelock_post_lost;
    hold->options.on_lost_data = hold->loss;
    Py_RETURN_NONE;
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
    bool interrupted;
} blocked_thread;

static bool run_signal_handlers(void *data)
{
    blocked_thread *thread = data;
    /* Only the main thread runs signal handlers. Another thread must not take the GIL here, because an
     * exiting interpreter would end it. */
    if (!thread->interrupted && (pid_t)syscall(SYS_gettid) == getpid()) {
        PyEval_RestoreThread(thread->state);
        thread->interrupted = PyErr_CheckSignals() != 0;
        thread->state = PyEval_SaveThread();
    }
    return !thread->interrupted;
}

/* Python adds the holder to a Busy. */
static PyObject *raise_busy(hold *hold, const onelock_error *error)
{
    Py_XDECREF(PyObject_CallMethod((PyObject *)hold, "_raise_busy", "N", exception_for(error)));
    return NULL;
}

static PyObject *hold_acquire_blocking(hold *hold, PyObject *Py_UNUSED(nothing))
{
    onelock_store *store = store_handle(hold->store);
    if (!store) {
        return NULL;
    }
    blocked_thread thread = {0};
    onelock_options options = hold->options;
    options.keep_waiting = run_signal_handlers;
    options.keep_waiting_data = &thread;
    onelock_lock *lock;
    onelock_error error;
    thread.state = PyEval_SaveThread();
    onelock_acquire_all(store, hold->keys, hold->count, &options, &lock, &error);
    if (thread.interrupted) {
        onelock_release(lock, NULL);
    }
    PyEval_RestoreThread(thread.state);
    if (thread.interrupted) {
        return NULL;
    }
    return lock                           ? accept_grant(hold, lock)
           : error.status == ONELOCK_BUSY ? raise_busy(hold, &error)
                                          : raise_error(&error);
}

static PyObject *hold_enter(hold *hold, PyObject *Py_UNUSED(nothing))
{
    static PyObject *name;
    name = name ? name : PyUnicode_InternFromString("_prepare");
    PyObject *prepared = name ? PyObject_CallMethodObjArgs((PyObject *)hold, name, NULL) : NULL;
    if (!prepared) {
        return NULL;
    }
    Py_DECREF(prepared);
    bool acquired = hold->lock || hold->python_leaves;
    PyObject *entered = acquired ? Py_NewRef((PyObject *)hold) : hold_acquire_blocking(hold, NULL);
    if (!entered) {
        Py_CLEAR(hold->flow);
    }
    return entered;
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

static onelock_lock *take_lock(hold *hold)
{
    onelock_lock *lock = hold->lock;
    hold->lock = NULL;
    Py_CLEAR(hold->flow);
    return lock;
}

static PyObject *hold_release(hold *hold, PyObject *raised)
{
    onelock_lock *lock = take_lock(hold);
    onelock_error result;
    WITHOUT_GIL(onelock_release(lock, &result));
    return report_release(&result, raised);
}

static PyObject *hold_exit(hold *hold, PyObject *arguments)
{
    PyObject *raised = PyTuple_GetItem(arguments, 1);
    if (!raised) {
        return NULL;
    }
    return hold->python_leaves ? PyObject_CallMethod((PyObject *)hold, "_leave", "(O)", raised)
                               : hold_release(hold, raised);
}

static PyObject *hold_detach(hold *hold, PyObject *arguments)
{
    long long for_ms;
    if (!PyArg_ParseTuple(arguments, "L", &for_ms)) {
        return NULL;
    }
    onelock_lock *lock = take_lock(hold);
    char *ticket;
    onelock_error error;
    WITHOUT_GIL(onelock_detach(lock, for_ms, &ticket, &error));
    PyObject *text = ticket ? PyUnicode_FromString(ticket) : raise_error(&error);
    free(ticket);
    return text;
}

static PyObject *hold_start_acquire(hold *hold, PyObject *arguments)
{
    PyObject *notifier;
    long long number;
    if (!PyArg_ParseTuple(arguments, "O!L", notifier_type, &notifier, &number)) {
        return NULL;
    }
    onelock_store *store = store_handle(hold->store);
    if (!store) {
        return NULL;
    }
    hold->request = request_acquire(store, hold->keys, hold->count, hold->options, notifier, number);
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
    /* An acquire that is abandoned may still post its loss, so that completion is never freed. */
    hold->loss = hold->request ? NULL : hold->loss;
    abandon(hold);
    Py_CLEAR(hold->flow);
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
    METHOD("_begin", hold_begin, METH_O),
    METHOD("_set_options", hold_set_options, METH_VARARGS),
    METHOD("_leave_in_python", hold_leave_in_python, METH_NOARGS),
    METHOD("_acquire_blocking", hold_acquire_blocking, METH_NOARGS),
    METHOD("_forget_flow", hold_forget_flow, METH_NOARGS),
    METHOD("_watch_loss", hold_watch_loss, METH_VARARGS),
    METHOD("_release", hold_release, METH_O),
    METHOD("_detach", hold_detach, METH_VARARGS),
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

static PyMemberDef members[] = {
    {"_handle", T_OBJECT, offsetof(hold, store), .flags = READONLY},
    {"_keys", T_OBJECT, offsetof(hold, key_tuple), .flags = READONLY},
    {"_options", T_OBJECT, offsetof(hold, option_tuple), .flags = READONLY},
    {"_flow", T_OBJECT, offsetof(hold, flow), .flags = READONLY},
    {"_owner", T_OBJECT, offsetof(hold, owner), .flags = READONLY},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_members, members},
    {Py_tp_new, hold_new},
    {Py_tp_dealloc, hold_free},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec hold_spec = {"onelock._native.Hold", sizeof(hold), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                         slots};
