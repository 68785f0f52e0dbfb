#include "base/error.h"

onelock_status onelock_with_all(onelock_store *store, const char *const *keys, size_t count,
                                const onelock_options *options, onelock_work_fn work, void *data,
                                onelock_error *error)
{
    if (!work) {
        return error_set(error, ONELOCK_INVALID, "the `work` argument is NULL");
    }
    onelock_lock *lock;
    onelock_status status = onelock_acquire_all(store, keys, count, options, &lock, error);
    if (status == ONELOCK_LOST) {
        /* Here "lost" would mean that the work has run. */
        return error_set(error, ONELOCK_UNAVAILABLE, "%s", error ? error->message : "");
    }
    if (status != ONELOCK_OK) {
        return status;
    }
    work(lock, data);
    /* A caller that saw "unavailable" here would run the work a second time. */
    return onelock_release(lock, error) == ONELOCK_LOST ? ONELOCK_LOST : error_clear(error);
}

onelock_status onelock_with_lock(onelock_store *store, const char *key, const onelock_options *options,
                                 onelock_work_fn work, void *data, onelock_error *error)
{
    return onelock_with_all(store, &key, 1, options, work, data, error);
}
