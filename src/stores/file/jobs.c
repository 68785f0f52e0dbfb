/* Jobs are in a SQLite database in the store's directory, through a module that is loaded at their first use.
 *
 * SQLite's shared memory does not reach across hosts, so on a network file system each host has a database.
 * Version 0.1.0 did the same on all of FUSE. On a FUSE file system that is not known as a network one, this
 * version has one current database, and the others are merged into it. */
#include "driver/module.h"
#include "stores/file/store.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOCAL_DATABASE "jobs.sqlite"
#define HOST_DATABASES "jobs-" HEX_16 ".sqlite"
#define CURRENT_FILE "jobs-current" /* has the name of the current database */
#define MERGE_EVERY (10 * SECOND)

typedef struct database_name {
    char text[sizeof "jobs-0123456789abcdef.sqlite"];
} database_name;

/* The databases that are named for a host, and not empty. */
typedef struct database_list {
    const char *directory;
    const char *except;
    const job_table *merge_into; /* optional */
    size_t count;
    database_name newest;
    time_t newest_time;
} database_list;

static onelock_status load_sqlite(const job_queue_driver **driver, onelock_error *error)
{
    const void *module = NULL;
    onelock_status status = load_module("sqlite", "libsqlite3-dev", JOB_QUEUE_SYMBOL, &module, error);
    *driver = module;
    return status;
}

/* Never opens a database: a close would drop the locks that SQLite has on it in this process. */
static int add_database(const char *name, void *data)
{
    database_list *list = data;
    if (fnmatch(HOST_DATABASES, name, 0) != 0 || strcmp(name, list->except) == 0) {
        return 0;
    }
    file_path path = path_in(list->directory, name);
    struct stat status;
    if (lstat(path.text, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) {
        return 0;
    }
    if (list->count++ == 0 || status.st_mtime > list->newest_time) {
        stpcpy(list->newest.text, name);
        list->newest_time = status.st_mtime;
    }
    if (list->merge_into) {
        list->merge_into->driver->merge(list->merge_into->queue, path.text);
    }
    return 0;
}

/* The database that version 0.1.0 uses on this host. */
static int own_database(file_system_kind kind, database_name *name)
{
    uint64_t machine = 0;
    int failure = kind == FS_LOCAL ? 0 : machine_hash(&machine);
    snprintf(name->text, sizeof name->text, "jobs-%016" PRIx64 ".sqlite", machine);
    if (kind == FS_LOCAL) {
        stpcpy(name->text, LOCAL_DATABASE);
    }
    return failure;
}

/* Fails with EPROTO if the file names no database. */
static int read_current(const char *directory, database_name *name)
{
    *name = (database_name){""};
    int failure = read_file_start(path_in(directory, CURRENT_FILE).text, name->text, sizeof name->text - 1);
    return failure || fnmatch(HOST_DATABASES, name->text, 0) == 0 ? failure : EPROTO;
}

/* Chooses a database that exists, if there is one, so that its jobs keep their ids. */
static int choose_current(const char *directory)
{
    database_name name;
    database_list list = {directory, .except = ""};
    int failure = own_database(FS_FUSE, &name);
    if (!failure && access(path_in(directory, name.text).text, F_OK) != 0) {
        failure = list_directory(directory, add_database, &list);
        name = list.count ? list.newest : name;
    }
    file_content content = {name.text, strlen(name.text), .durable = true};
    return failure && failure != EACCES ? failure : make_shared_file(directory, CURRENT_FILE, content);
}

static onelock_status find_database(const char *directory, file_system_kind kind, database_name *name,
                                    onelock_error *error)
{
    int failure = kind == FS_FUSE ? read_current(directory, name) : own_database(kind, name);
    if (failure == ENOENT) {
        failure = choose_current(directory);
        failure = failure ? failure : read_current(directory, name);
    }
    if (failure == EPROTO) {
        return error_set(error, ONELOCK_INVALID,
                         "%.300s/" CURRENT_FILE " is damaged: remove it while no job is being worked",
                         directory);
    }
    return failure ? file_error(error, failure, "find the jobs' database in", directory) : ONELOCK_OK;
}

static const char *name_of(const job_table *table)
{
    return strrchr(table->path, '/') + 1;
}

static onelock_status merge_and_run(void *handle, sql_query *script, nanos deadline, bool *maybe_applied,
                                    onelock_error *error)
{
    file_store *store = handle;
    const job_table *jobs = &store->jobs;
    nanos began = clock_now();
    if (!store->merged_at || began - store->merged_at >= MERGE_EVERY) {
        database_list list = {store->directory, name_of(jobs), .merge_into = jobs};
        list_directory(list.directory, add_database, &list);
        nanos now = clock_now();
        store->merged_at = now;
        deadline = after(deadline, now - began);
    }
    return jobs->driver->run_script(jobs->queue, script, deadline, maybe_applied, error);
}

static onelock_status open_database(file_store *store, onelock_error *error)
{
    const job_queue_driver *driver;
    onelock_status status = load_sqlite(&driver, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    pthread_rwlock_rdlock(&store->table_lock);
    file_system_kind kind = store->table.file_system.kind;
    pthread_rwlock_unlock(&store->table_lock);
    database_name name;
    if ((kind == FS_FUSE && (status = make_directories(store->directory, error)) != ONELOCK_OK) ||
        (status = find_database(store->directory, kind, &name, error)) != ONELOCK_OK) {
        return status;
    }
    char *path = strdup(path_in(store->directory, name.text).text);
    void *queue = path ? driver->open(path) : NULL;
    if (!queue) {
        free(path);
        return error_no_memory(error);
    }
    if (kind == FS_FUSE) {
        store->merging_driver = *driver;
        store->merging_driver.run_script = merge_and_run;
    }
    store->jobs = (job_table){driver, queue, .path = path};
    return ONELOCK_OK;
}

onelock_status file_job_table(void *handle, job_table *table, onelock_error *error)
{
    file_store *store = handle;
    pthread_mutex_lock(&store->jobs_mutex);
    onelock_status status = store->jobs.queue ? ONELOCK_OK : open_database(store, error);
    *table = store->merging_driver.run_script
                 ? (job_table){&store->merging_driver, store, .path = store->jobs.path}
                 : store->jobs;
    pthread_mutex_unlock(&store->jobs_mutex);
    if (status != ONELOCK_OK || access(table->path, F_OK) == 0) {
        return status;
    }
    status = make_directories(store->directory, error);
    int failure = status == ONELOCK_OK
                      ? make_shared_file(store->directory, name_of(table), (file_content){.bytes = ""})
                      : 0;
    return failure ? file_error(error, failure, "make a file in", store->directory) : status;
}

/* SQLite's "WAL-reset bug". Its fix was also released for two older branches. */
static bool has_wal_reset_bug(int version)
{
    return version < 3051003 && !(version >= 3050007 && version < 3051000) &&
           !(version >= 3044006 && version < 3045000);
}

static void check_sqlite_version(driver_checkup *checkup)
{
    const job_queue_driver *driver;
    onelock_error why;
    if (load_sqlite(&driver, &why) != ONELOCK_OK) {
        checkup_skip(checkup, "whether SQLite has a bug that can damage the jobs' database, because: %s",
                     why.message);
        return;
    }
    int version = driver->version();
    if (has_wal_reset_bug(version)) {
        checkup_warn(
            checkup,
            "SQLite %d.%d.%d has a rare bug that can damage the jobs' database when two processes write "
            "at the same moment (the WAL-reset bug): use 3.51.3 or later, 3.50.7 or 3.44.6, unless your "
            "distribution has added the fix",
            version / 1000000, version / 1000 % 1000, version % 1000);
    }
}

void file_checkup_jobs(const char *directory, file_system_kind kind, driver_checkup *checkup)
{
    database_name name = {""};
    int failure = kind == FS_FUSE ? read_current(directory, &name) : own_database(kind, &name);
    database_list others = {directory, .except = name.text};
    if (!failure || failure == ENOENT) {
        failure = list_directory(directory, add_database, &others);
    }
    if (failure) {
        checkup_skip(checkup, "whether the directory has jobs that this host does not work, because it or "
                              "the file " CURRENT_FILE " cannot be read");
    }
    struct stat status;
    bool exists = *name.text && stat(path_in(directory, name.text).text, &status) == 0 && status.st_size > 0;
    checkup->has_job_table = exists;
    if (exists) {
        checkup_identify(checkup, "jobs", "%s", name.text);
    }
    if (exists || (kind == FS_FUSE && others.count > 0)) {
        check_sqlite_version(checkup);
    }
    if (others.count > 0 && kind != FS_FUSE) {
        checkup_warn(
            checkup,
            "this host does not work the jobs of %zu other database%s, such as %s. Each belongs to "
            "another host, or to an earlier name of this one. To use one of them here, stop its users and "
            "this host's, and rename it and its -wal file to %s",
            others.count, others.count == 1 ? "" : "s", others.newest.text, name.text);
    } else if (others.count > 0 && exists) {
        checkup_warn(
            checkup,
            "the jobs of %zu other database%s, such as %s, may not have been merged into %s: that "
            "happens at the next use of jobs, unless the database is open in another process or damaged",
            others.count, others.count == 1 ? "" : "s", others.newest.text, name.text);
    }
}
