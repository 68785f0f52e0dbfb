/* Statements: the steps of a locked transaction, or of adding jobs, on the application's own connection. */
#include "native.h"

#include <onelock/statements.h>

typedef struct statements {
    PyObject ob_base;
    PyObject *arguments; /* owns the store and the jobs */
    store_object *store;
    job_list jobs;
    onelock_sql_call *call;
    bool next_blocks;
} statements;

static bool read_connection(PyObject *tuple, onelock_sql_connection *connection)
{
    int is_postgres;
    int placeholders;
    int state;
    int driver_begins;
    int single_statements;
    const char *version;
    if (!PyArg_ParseTuple(tuple, "pisipp", &is_postgres, &placeholders, &version, &state, &driver_begins,
                          &single_statements)) {
        return false;
    }
    *connection =
        *ONELOCK_SQL_CONNECTION(.database = is_postgres ? ONELOCK_SQL_POSTGRES : ONELOCK_SQL_MYSQL,
                                .placeholders = (onelock_sql_placeholders)placeholders,
                                .server_version = version, .state = (onelock_sql_state)state,
                                .driver_begins = driver_begins, .single_statements = single_statements);
    return true;
}

static bool begin_transaction(statements *made, const onelock_sql_connection *connection, PyObject *tuple)
{
    onelock_transaction_options options = {sizeof options, .store = made->store->handle};
    PyObject *keys;
    Py_ssize_t length;
    Py_ssize_t stripes;
    int insist_on_row;
    long long times_ms[3];
    if (!PyArg_ParseTuple(tuple, "O!z#nz#pLLL", &PyTuple_Type, &keys, &options.row, &length, &stripes,
                          &options.stripe_key, &length, &insist_on_row, times_ms, times_ms + 1,
                          times_ms + 2)) {
        return false;
    }
    const char **key_pointers = read_texts(keys, &options.key_count);
    if (!key_pointers) {
        return false;
    }
    options.keys = options.key_count ? key_pointers : NULL;
    options.stripes = (size_t)stripes;
    options.insist_on_row = insist_on_row;
    options.wait_ms = times_ms[0];
    options.max_hold_ms = times_ms[1];
    options.timeout_ms = times_ms[2];
    onelock_error error;
    onelock_status status = onelock_sql_transaction(connection, &options, &made->call, &error);
    PyMem_Free(key_pointers);
    return status == ONELOCK_OK || raise_error(&error);
}

static bool begin_adding(statements *made, const onelock_sql_connection *connection, PyObject *jobs)
{
    job_list *list = &made->jobs;
    onelock_error error;
    return job_list_read(list, jobs) &&
           (onelock_sql_add_jobs(connection, made->store->handle, list->jobs, list->count, list->receipts,
                                 &made->call, &error) == ONELOCK_OK ||
            raise_error(&error));
}

static PyObject *statements_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    store_object *store;
    PyObject *description;
    int adds_jobs;
    PyObject *request;
    onelock_sql_connection connection;
    if (!PyArg_ParseTuple(arguments, "O!O!pO!", store_type, &store, &PyTuple_Type, &description, &adds_jobs,
                          &PyTuple_Type, &request) ||
        !store_handle(store) || !read_connection(description, &connection)) {
        return NULL;
    }
    statements *made = object_new(type);
    if (!made) {
        return NULL;
    }
    made->arguments = Py_NewRef(arguments);
    made->store = store;
    if (!(adds_jobs ? begin_adding : begin_transaction)(made, &connection, request)) {
        Py_CLEAR(made);
    }
    return (PyObject *)made;
}

static void statements_free(statements *statements)
{
    if (!store_is_inherited(statements->store)) {
        onelock_sql_free(statements->call);
    }
    job_list_free(&statements->jobs);
    Py_DECREF(statements->arguments);
    object_free(statements);
}

static PyObject *value_object(const onelock_sql_value *value)
{
    if (value->type == ONELOCK_SQL_NUMBER) {
        return PyLong_FromLongLong(value->number);
    }
    return (value->type == ONELOCK_SQL_TEXT ? PyUnicode_FromStringAndSize : PyBytes_FromStringAndSize)(
        value->bytes, (Py_ssize_t)value->size);
}

static PyObject *step_tuple(statements *statements, const onelock_sql_step *step)
{
    statements->next_blocks = step->action == ONELOCK_SQL_ASK_STORE;
    PyObject *values = PyList_New(0);
    for (size_t i = 0; values && i < step->value_count; i++) {
        list_append(&values, value_object(&step->values[i]));
    }
    bool failed = step->action == ONELOCK_SQL_DONE && step->result.status != ONELOCK_OK;
    return values ? Py_BuildValue("izNLLiiN", (int)step->action, step->text, values,
                                  (long long)step->pause_ms, (long long)step->limit_ms,
                                  !!(step->state & ONELOCK_GOT_ROW), !!(step->state & ONELOCK_DISCARD),
                                  failed ? exception_for(&step->result) : Py_NewRef(Py_None))
                  : NULL;
}

static PyObject *statements_next(statements *statements, PyObject *arguments)
{
    onelock_sql_reply reply = {.size = sizeof reply};
    PyObject *cell_objects;
    Py_ssize_t columns;
    Py_ssize_t length;
    long long insert_id;
    int flags[4];
    if (!PyArg_ParseTuple(arguments, "O!nLz#zipipp", &PyTuple_Type, &cell_objects, &columns, &insert_id,
                          &reply.message, &length, &reply.sqlstate, &reply.code, flags, flags + 1, flags + 2,
                          flags + 3)) {
        return NULL;
    }
    size_t cell_count;
    const char **cells = read_texts(cell_objects, &cell_count);
    if (!cells) {
        return NULL;
    }
    reply.cells = cells;
    reply.column_count = (size_t)columns;
    reply.row_count = columns ? cell_count / reply.column_count : 0;
    reply.insert_id = insert_id;
    reply.connection_lost = flags[0];
    reply.state = (onelock_sql_state)flags[1];
    reply.timed_out = flags[2];
    reply.ending = flags[3] ? ONELOCK_END_COMMIT : ONELOCK_END_ROLLBACK;
    const onelock_sql_step *step;
    if (statements->next_blocks) {
        WITHOUT_GIL(step = onelock_sql_next(statements->call, &reply));
    } else {
        step = onelock_sql_next(statements->call, &reply);
    }
    PyMem_Free(cells);
    return step_tuple(statements, step);
}

static PyObject *statements_receipts(statements *statements, PyObject *Py_UNUSED(nothing))
{
    return job_list_receipts(&statements->jobs);
}

static PyMethodDef methods[] = {
    METHOD("next", statements_next, METH_VARARGS),
    METHOD("receipts", statements_receipts, METH_NOARGS),
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, statements_new},
    {Py_tp_dealloc, statements_free},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec statements_spec = {"onelock._native.Statements", sizeof(statements), 0, Py_TPFLAGS_DEFAULT,
                               slots};
