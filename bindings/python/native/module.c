#include "native.h"

#include <string.h>

PyTypeObject *store_type;
PyTypeObject *notifier_type;
static PyObject *make_exception;

PyObject *exception_for(const onelock_error *error)
{
    return PyObject_CallFunction(make_exception, "sy", onelock_status_name(error->status), error->message);
}

PyObject *raise_error(const onelock_error *error)
{
    PyObject *exception = exception_for(error);
    if (exception) {
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
        Py_DECREF(exception);
    }
    return NULL;
}

PyObject *raise_invalid(const char *message)
{
    onelock_error error = {.status = ONELOCK_INVALID};
    snprintf(error.message, sizeof error.message, "%s", message);
    return raise_error(&error);
}

PyObject *none_or_error(const onelock_error *error)
{
    return error->status == ONELOCK_OK ? Py_NewRef(Py_None) : raise_error(error);
}

void list_append(PyObject **list, PyObject *item)
{
    if (*list && (!item || PyList_Append(*list, item) != 0)) {
        Py_CLEAR(*list);
    }
    Py_XDECREF(item);
}

collector collector_begin(void)
{
    PyObject *list = PyList_New(0);
    return (collector){list, PyEval_SaveThread()};
}

PyObject *collector_end(collector *collector, const onelock_error *error)
{
    PyEval_RestoreThread(collector->thread);
    if (collector->list && error->status != ONELOCK_OK) {
        Py_DECREF(collector->list);
        return raise_error(error);
    }
    return collector->list;
}

const char **read_texts(PyObject *texts, size_t *count)
{
    *count = (size_t)PyTuple_Size(texts);
    const char **pointers = PyMem_Malloc(*count * sizeof *pointers);
    if (!pointers) {
        PyErr_NoMemory();
    }
    for (size_t i = 0; pointers && i < *count; i++) {
        pointers[i] = PyBytes_AsString(PyTuple_GetItem(texts, (Py_ssize_t)i));
        if (!pointers[i]) {
            PyMem_Free(pointers);
            pointers = NULL;
        }
    }
    return pointers;
}

void *object_new(PyTypeObject *type)
{
    return ((allocfunc)PyType_GetSlot(type, Py_tp_alloc))(type, 0);
}

void object_free(void *object)
{
    PyTypeObject *type = Py_TYPE((PyObject *)object);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF(type);
}

/* The type lasts as long as the process. */
static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec)
{
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);
    return type && PyModule_AddType(module, type) == 0 ? type : NULL;
}

static bool add_constants(PyObject *module)
{
    static const struct {
        const char *name;
        long value;
    } constants[] = {
        {"FOREVER", ONELOCK_FOREVER},         {"NO_WAIT", ONELOCK_NO_WAIT},
        {"KEY_MAX", ONELOCK_KEY_MAX},         {"RESULT_MAX", ONELOCK_RESULT_MAX},
        {"PERMITS_MAX", ONELOCK_PERMITS_MAX}, {"STEP_END", ONELOCK_STEP_END},
        {"STEP_WAIT", ONELOCK_STEP_WAIT},     {"STEP_PROBE", ONELOCK_STEP_PROBE},
        {"NOT_DONE", ONELOCK_NOT_DONE},       {"DONE", ONELOCK_DONE},
        {"CANNOT_TELL", ONELOCK_CANNOT_TELL},
    };
    for (size_t i = 0; i < sizeof constants / sizeof *constants; i++) {
        if (PyModule_AddIntConstant(module, constants[i].name, constants[i].value) != 0) {
            return false;
        }
    }
    return PyModule_AddStringConstant(module, "VERSION", onelock_version()) == 0;
}

PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "onelock._native", .m_size = -1};
    PyObject *errors = PyImport_ImportModule("onelock._errors");
    make_exception = errors ? PyObject_GetAttrString(errors, "exception_for") : NULL;
    Py_XDECREF(errors);
    PyObject *module = make_exception ? PyModule_Create(&definition) : NULL;
    store_type = module ? add_type(module, &store_spec) : NULL;
    notifier_type = store_type ? add_type(module, &notifier_spec) : NULL;
    if (notifier_type && add_type(module, &hold_spec) && add_type(module, &call_spec) &&
        add_type(module, &dispatcher_spec) && add_type(module, &schedule_spec) &&
        add_type(module, &statements_spec) && add_constants(module)) {
        return module;
    }
    Py_XDECREF(module);
    return NULL;
}
