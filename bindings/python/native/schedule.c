/* Schedule: one calendar schedule; and the schedules' histories. */
#include "native.h"

#include <onelock/schedule.h>

typedef struct schedule {
    PyObject ob_base;
    store_object *store;
    onelock_canceller *canceller;
    onelock_schedule *schedule;
    const onelock_lock *lock; /* during a run; guarded by the GIL */
    uint64_t token;
} schedule;

static PyObject *run_tuple(const onelock_run *run)
{
    return Py_BuildValue("sLLLiiyLy", onelock_run_state_name(run->state), (long long)run->scheduled_ms,
                         (long long)run->started_ms, (long long)run->duration_ms, run->exit_status,
                         (int)run->attempt, run->host, (long long)run->pid, run->message);
}

static PyObject *schedule_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    store_object *store;
    const char *key;
    const char *cron;
    const char *zone;
    int attempts;
    long long max_hold_ms;
    if (!PyArg_ParseTuple(arguments, "O!yyyiL", store_type, &store, &key, &cron, &zone, &attempts,
                          &max_hold_ms) ||
        !store_handle(store)) {
        return NULL;
    }
    schedule *made = object_new(type);
    if (!made) {
        return NULL;
    }
    made->store = (store_object *)Py_NewRef((PyObject *)store);
    onelock_error error;
    if (onelock_canceller_new(&made->canceller, &error) != ONELOCK_OK ||
        onelock_schedule_new(store->handle, key,
                             ONELOCK_SCHEDULE_OPTIONS(.cron = cron, .zone = zone, .attempts = attempts,
                                                      .max_hold_ms = max_hold_ms,
                                                      .canceller = made->canceller),
                             &made->schedule, &error) != ONELOCK_OK) {
        Py_DECREF(made);
        return raise_error(&error);
    }
    return (PyObject *)made;
}

static void schedule_free(schedule *schedule)
{
    if (!store_is_inherited(schedule->store)) {
        WITHOUT_GIL(onelock_schedule_free(schedule->schedule));
        onelock_canceller_free(schedule->canceller);
    }
    Py_DECREF(schedule->store);
    object_free(schedule);
}

static PyObject *schedule_start_next(schedule *schedule, PyObject *Py_UNUSED(nothing))
{
    const onelock_run *run;
    onelock_error error;
    WITHOUT_GIL(onelock_schedule_start_next(schedule->schedule, &run, &error));
    if (error.status != ONELOCK_OK) {
        return raise_error(&error);
    }
    schedule->lock = onelock_schedule_lock(schedule->schedule);
    schedule->token = onelock_token(schedule->lock);
    return run_tuple(run);
}

static PyObject *schedule_finish(schedule *schedule, PyObject *arguments)
{
    int exit_status;
    const char *message;
    if (!PyArg_ParseTuple(arguments, "iy", &exit_status, &message)) {
        return NULL;
    }
    schedule->lock = NULL;
    onelock_error error;
    WITHOUT_GIL(onelock_schedule_finish(schedule->schedule, exit_status, message, &error));
    return none_or_error(&error);
}

static PyObject *schedule_cancel(schedule *schedule, PyObject *Py_UNUSED(nothing))
{
    if (!store_is_inherited(schedule->store)) {
        onelock_cancel(schedule->canceller);
    }
    Py_RETURN_NONE;
}

static PyObject *schedule_tokens(schedule *schedule, PyObject *Py_UNUSED(nothing))
{
    return Py_BuildValue("(K)", (unsigned long long)schedule->token);
}

static PyObject *schedule_remaining_ms(schedule *schedule, PyObject *Py_UNUSED(nothing))
{
    return PyLong_FromLongLong(schedule->lock ? onelock_remaining_ms(schedule->lock) : 0);
}

static void collect_history(const onelock_history *history, void *data)
{
    collector *histories = data;
    PyEval_RestoreThread(histories->thread);
    PyObject *runs = histories->list ? PyList_New(0) : NULL;
    for (size_t i = 0; runs && i < history->run_count; i++) {
        list_append(&runs, run_tuple(history->runs[i]));
    }
    list_append(&histories->list,
                runs ? Py_BuildValue("yyyLLLN", history->key, history->cron, history->zone,
                                     (long long)history->next_ms, (long long)history->succeeded_ms,
                                     (long long)history->missed.count, runs)
                     : NULL);
    histories->thread = PyEval_SaveThread();
}

PyObject *store_histories(store_object *store, PyObject *arguments)
{
    const char *key;
    Py_ssize_t length;
    if (!PyArg_ParseTuple(arguments, "z#", &key, &length) || !store_handle(store)) {
        return NULL;
    }
    collector histories = collector_begin();
    onelock_error error;
    onelock_histories(store->handle, key, collect_history, &histories, &error);
    return collector_end(&histories, &error);
}

static PyMethodDef methods[] = {
    METHOD("_start_next", schedule_start_next, METH_NOARGS),
    METHOD("_finish", schedule_finish, METH_VARARGS),
    METHOD("_cancel", schedule_cancel, METH_NOARGS),
    METHOD("_tokens", schedule_tokens, METH_NOARGS),
    METHOD("_remaining_ms", schedule_remaining_ms, METH_NOARGS),
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, schedule_new},
    {Py_tp_dealloc, schedule_free},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec schedule_spec = {"onelock._native.Schedule", sizeof(schedule), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
