/* Adding and counting jobs. */
#include "native.h"

static bool read_job(PyObject *tuple, onelock_new_job *job)
{
    Py_ssize_t payload_size;
    Py_ssize_t length;
    long long delay_ms;
    long long time_limit_ms;
    job->size = sizeof *job;
    if (!PyArg_ParseTuple(tuple, "yy#Liz#z#iL", &job->type, &job->payload, &payload_size, &delay_ms,
                          &job->priority, &job->unique_key, &length, &job->key, &length, &job->max_attempts,
                          &time_limit_ms)) {
        return false;
    }
    job->payload_size = (size_t)payload_size;
    job->delay_ms = delay_ms;
    job->time_limit_ms = time_limit_ms;
    return true;
}

bool job_list_read(job_list *list, PyObject *jobs)
{
    Py_ssize_t count = PyTuple_Size(jobs);
    if (count < 0) {
        return false;
    }
    list->count = (size_t)count;
    list->jobs = PyMem_Calloc(list->count, sizeof *list->jobs);
    list->receipts = PyMem_Calloc(list->count, sizeof *list->receipts);
    bool valid = list->jobs && list->receipts;
    if (!valid) {
        PyErr_NoMemory();
    }
    for (Py_ssize_t i = 0; valid && i < count; i++) {
        valid = read_job(PyTuple_GetItem(jobs, i), &list->jobs[i]);
    }
    return valid;
}

PyObject *job_list_receipts(const job_list *list)
{
    PyObject *receipts = PyList_New(0);
    for (size_t i = 0; receipts && i < list->count; i++) {
        list_append(&receipts, Py_BuildValue("LN", (long long)list->receipts[i].id,
                                             PyBool_FromLong(list->receipts[i].added)));
    }
    return receipts;
}

void job_list_free(job_list *list)
{
    PyMem_Free(list->jobs);
    PyMem_Free(list->receipts);
}

PyObject *store_add_jobs(store_object *store, PyObject *jobs)
{
    job_list list = {0};
    PyObject *receipts = NULL;
    if (store_handle(store) && job_list_read(&list, jobs)) {
        onelock_error error;
        WITHOUT_GIL(onelock_jobs_add(store->handle, list.jobs, list.count, list.receipts, &error));
        receipts = error.status == ONELOCK_OK ? job_list_receipts(&list) : raise_error(&error);
    }
    job_list_free(&list);
    return receipts;
}

static void collect_counts(const onelock_job_counts *counts, void *data)
{
    collector *all = data;
    PyEval_RestoreThread(all->thread);
    if (all->list) {
        list_append(&all->list,
                    Py_BuildValue("yiLLLLLLL", counts->type, counts->paused, (long long)counts->due,
                                  (long long)counts->delayed, (long long)counts->running,
                                  (long long)counts->done, (long long)counts->failed,
                                  (long long)counts->cancelled, (long long)counts->oldest_wait_ms));
    }
    all->thread = PyEval_SaveThread();
}

PyObject *store_count_jobs(store_object *store, PyObject *Py_UNUSED(nothing))
{
    if (!store_handle(store)) {
        return NULL;
    }
    collector all = collector_begin();
    onelock_error error;
    onelock_jobs_count(store->handle, NULL, collect_counts, &all, &error);
    return collector_end(&all, &error);
}
