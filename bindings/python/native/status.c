/* Inspecting and breaking locks. */
#include "native.h"

static PyObject *claim_tuple(const char *host, int64_t pid, const char *label, int64_t since_ms)
{
    return Py_BuildValue("yLyL", host, (long long)pid, label, (long long)since_ms);
}

static PyObject *claim_list(const onelock_claim *const *claims, size_t count)
{
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < count; i++) {
        list_append(&list,
                    claim_tuple(claims[i]->host, claims[i]->pid, claims[i]->label, claims[i]->since_ms));
    }
    return list;
}

static PyObject *info_tuple(const onelock_info *info)
{
    return Py_BuildValue(
        "yiNKLiInnNN", info->key, info->held, claim_tuple(info->host, info->pid, info->label, info->since_ms),
        (unsigned long long)info->token, (long long)info->remaining_ms, info->shared, info->permits,
        (Py_ssize_t)info->holders, (Py_ssize_t)info->waiters, claim_list(info->holding, info->holding_count),
        claim_list(info->waiting, info->waiting_count));
}

PyObject *store_status(store_object *store, PyObject *arguments)
{
    const char *key;
    int is_prefix;
    if (!PyArg_ParseTuple(arguments, "yp", &key, &is_prefix) || !store_handle(store)) {
        return NULL;
    }
    onelock_report *report;
    onelock_error error;
    WITHOUT_GIL(is_prefix ? onelock_list(store->handle, key, 0, &report, &error)
                          : onelock_inspect(store->handle, key, &report, &error));
    if (error.status != ONELOCK_OK) {
        return raise_error(&error);
    }
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < onelock_report_count(report); i++) {
        list_append(&list, info_tuple(onelock_report_at(report, i)));
    }
    onelock_report_free(report);
    return list;
}

PyObject *store_break(store_object *store, PyObject *arguments)
{
    const char *key;
    int force;
    if (!PyArg_ParseTuple(arguments, "yp", &key, &force) || !store_handle(store)) {
        return NULL;
    }
    bool broken;
    onelock_error error;
    WITHOUT_GIL(onelock_break(store->handle, key, force ? ONELOCK_FORCE : 0, &broken, &error));
    return error.status == ONELOCK_OK ? PyBool_FromLong(broken) : raise_error(&error);
}
