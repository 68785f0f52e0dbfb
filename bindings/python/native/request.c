#include "native.h"

#include <stdatomic.h>
#include <stdlib.h>

struct request {
    atomic_int users; /* the Python object, and the library until it has called back */
    onelock_completion *wakeup;
    onelock_canceller *canceller; /* NULL for a release */
    atomic_bool ended;            /* set after the next two */
    onelock_lock *lock;
    onelock_error result;
};

void release_in_background(onelock_lock *lock)
{
    if (lock && onelock_release_async(lock, NULL, NULL, NULL, NULL) != ONELOCK_OK) {
        onelock_release(lock, NULL);
    }
}

static void request_free(request *request)
{
    release_in_background(request->lock);
    onelock_canceller_free(request->canceller);
    onelock_completion_free(request->wakeup);
    free(request);
}

static void request_unref(request *request)
{
    if (--request->users == 0) {
        request_free(request);
    }
}

static void on_done(onelock_lock *lock, const onelock_error *result, void *data)
{
    request *request = data;
    request->lock = lock;
    request->result = *result;
    request->ended = true;
    onelock_post_wake(request->wakeup);
    request_unref(request);
}

static request *request_new(PyObject *notifier, long long number)
{
    request *made = calloc(1, sizeof *made);
    if (!made) {
        PyErr_NoMemory();
        return NULL;
    }
    made->users = 2;
    made->wakeup = wakeup_new(notifier, number);
    if (!made->wakeup) {
        free(made);
        return NULL;
    }
    return made;
}

static request *fail(request *request, const onelock_error *error)
{
    request_free(request);
    raise_error(error);
    return NULL;
}

request *request_acquire(onelock_store *store, const char *const *keys, size_t count, onelock_options options,
                         PyObject *notifier, long long number)
{
    request *made = request_new(notifier, number);
    onelock_error error;
    if (!made) {
        return NULL;
    }
    if (onelock_canceller_new(&made->canceller, &error) != ONELOCK_OK) {
        return fail(made, &error);
    }
    options.canceller = made->canceller;
    return onelock_acquire_async(store, keys, count, &options, on_done, made, &error) == ONELOCK_OK
               ? made
               : fail(made, &error);
}

request *request_release(onelock_lock *lock, PyObject *notifier, long long number)
{
    request *made = request_new(notifier, number);
    onelock_error error;
    return !made || onelock_release_async(lock, NULL, on_done, made, &error) == ONELOCK_OK
               ? made
               : fail(made, &error);
}

void request_cancel(request *request)
{
    onelock_cancel(request->canceller);
}

bool request_collect(request *request, onelock_lock **lock, onelock_error *result)
{
    if (!request->ended) {
        return false;
    }
    *lock = request->lock;
    *result = request->result;
    request->lock = NULL;
    return true;
}

void request_abandon(request *request)
{
    request_cancel(request);
    request_unref(request);
}
