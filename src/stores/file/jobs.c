/* Jobs are in a SQLite database in the store's directory, through a module that is loaded at their first use.
 */
#include "base/error.h"
#include "core/loader.h"
#include "jobs/queue_driver.h"
#include "stores/file/directory.h"
#include "stores/file/file.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static onelock_status open_table(const file_store *store, job_table *table, onelock_error *error)
{
    const void *module;
    onelock_status status = load_module("sqlite", "libsqlite3-dev", QUEUE_SYMBOL, &module, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    /* SQLite's shared memory does not reach across hosts, so on a network file system each has a database. */
    char host[24] = "";
    if (network_file_system(store->path)) {
        snprintf(host, sizeof host, "-%016" PRIx64, this_machine());
    }
    char *path;
    if (asprintf(&path, "%.*s/jobs%s.sqlite", (int)(strrchr(store->path, '/') - store->path), store->path,
                 host) < 0) {
        return error_no_memory(error);
    }
    const queue_driver *driver = module;
    void *queue = driver->open(path);
    if (!queue) {
        free(path);
        return error_no_memory(error);
    }
    *table = (job_table){driver, queue, path};
    return ONELOCK_OK;
}

onelock_status file_job_table(void *handle, job_table *table, onelock_error *error)
{
    file_store *store = handle;
    pthread_mutex_lock(&store->jobs_mutex);
    onelock_status status = store->jobs.queue ? ONELOCK_OK : open_table(store, &store->jobs, error);
    *table = store->jobs;
    pthread_mutex_unlock(&store->jobs_mutex);
    if (status == ONELOCK_OK && access(table->path, F_OK) != 0) {
        status = directory_make_file(table->path, "", 0, error);
    }
    return status;
}

void file_close_jobs(file_store *store)
{
    if (store->jobs.queue) {
        store->jobs.driver->close(store->jobs.queue);
        free(store->jobs.path);
    }
}
