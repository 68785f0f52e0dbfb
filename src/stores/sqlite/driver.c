/* The job queue driver of file://. */
#include "stores/sqlite/store.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

#define BUSY_DELAY (500 * MICROSECOND)
#define SPACE_CHECK_INTERVAL (10 * MILLISECOND)

typedef struct database {
    LIST_ENTRY(database) in_all;
    pthread_mutex_t mutex; /* guards the next three */
    sqlite3 *connection;   /* NULL until it is needed */
    statement_cache cache;
    nanos had_space_at;
    char path[];
} database;

static pthread_mutex_t all_mutex = PTHREAD_MUTEX_INITIALIZER; /* taken before a database's */
static LIST_HEAD(, database) all;

static void disconnect(database *database)
{
    cache_clear(&database->cache);
    /* The last connection to close copies the log into the database. On a full disk, leave that to a later
     * connection. */
    if (database->connection && is_too_full_to_map(database->path)) {
        sqlite3_db_config(database->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    }
    signal_guard guard = block_size_signal();
    sqlite3_close(database->connection);
    signal_guard_end(&guard);
    database->connection = NULL;
}

/* A child that inherited a connection would believe that it had its parent's file locks, even on a new
 * connection. */
static void before_fork(void)
{
    pthread_mutex_lock(&all_mutex);
    database *database;
    LIST_FOREACH (database, &all, in_all) {
        pthread_mutex_lock(&database->mutex);
        disconnect(database);
    }
}

static void after_fork(void)
{
    database *database;
    LIST_FOREACH (database, &all, in_all) {
        pthread_mutex_unlock(&database->mutex);
    }
    pthread_mutex_unlock(&all_mutex);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork, after_fork);
}

static void *open_database(const char *path)
{
    database *database = calloc(1, sizeof *database + strlen(path) + 1);
    if (database) {
        stpcpy(database->path, path);
        pthread_mutex_init(&database->mutex, NULL);
        pthread_mutex_lock(&all_mutex);
        LIST_INSERT_HEAD(&all, database, in_all);
        pthread_mutex_unlock(&all_mutex);
    }
    return database;
}

static void close_database(void *queue)
{
    database *database = queue;
    pthread_mutex_lock(&all_mutex);
    LIST_REMOVE(database, in_all);
    disconnect(database);
    pthread_mutex_unlock(&all_mutex);
    free(database);
}

static sql_outcome run_once(database *database, sql_query *script, onelock_error *error)
{
    nanos now = clock_now();
    if (now - database->had_space_at >= SPACE_CHECK_INTERVAL) {
        if (is_too_full_to_map(database->path)) {
            return describe_errno(ENOSPC, "", error);
        }
        database->had_space_at = now;
    }
    int moved = 0;
    if (database->connection &&
        sqlite3_file_control(database->connection, NULL, SQLITE_FCNTL_HAS_MOVED, &moved) == SQLITE_OK &&
        moved) {
        disconnect(database);
    }
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    errno = 0;
    int code = database->connection ? SQLITE_OK
                                    : sqlite3_open_v2(database->path, &database->connection, flags, NULL);
    sql_outcome outcome = code == SQLITE_OK
                              ? run_script(database->connection, &database->cache, script, error)
                              : describe_code(database->connection, code, error);
    /* The connection is kept if it can be, since a new one needs descriptors and disk space. After DENIED it
     * is closed, because SQLite may have opened it read-only. */
    bool is_usable = code == SQLITE_OK && !(outcome == SQL_REFUSED && error->status == ONELOCK_DENIED) &&
                     (sqlite3_get_autocommit(database->connection) ||
                      sqlite3_exec(database->connection, "ROLLBACK", NULL, NULL, NULL) == SQLITE_OK);
    if (!is_usable) {
        disconnect(database);
    }
    return outcome;
}

static sql_outcome run_when_free(database *database, sql_query *script, nanos deadline, onelock_error *error)
{
    for (;;) {
        pthread_mutex_lock(&database->mutex);
        signal_guard guard = block_size_signal();
        sql_outcome outcome = run_once(database, script, error);
        signal_guard_end(&guard);
        pthread_mutex_unlock(&database->mutex);
        if (outcome != SQL_CONFLICT || clock_now() >= deadline) {
            return outcome;
        }
        nanosleep(&(struct timespec){.tv_nsec = BUSY_DELAY + clock_now() % BUSY_DELAY}, NULL);
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter): SQLite always knows whether it committed */
static onelock_status run(void *queue, sql_query *script, nanos deadline, bool *maybe_applied,
                          onelock_error *error)
{
    (void)maybe_applied;
    sql_outcome outcome = run_when_free(queue, script, deadline, error);
    if (outcome == SQL_NO_TABLE &&
        run_when_free(queue, &(sql_query){.statement = SQL_CREATE_JOBS}, deadline, error) == SQL_DONE) {
        outcome = run_when_free(queue, script, deadline, error);
    }
    return outcome == SQL_DONE ? ONELOCK_OK : error->status;
}

static onelock_status run_blocking(void *connection, sql_query *script, onelock_error *error)
{
    return run_script(connection, NULL, script, error) == SQL_DONE ? ONELOCK_OK : error->status;
}

static void merge(void *queue, const char *source)
{
    database *database = queue;
    onelock_error unused;
    if (run(queue, &(sql_query){.statement = SQL_TOUCH_JOBS}, clock_now() + SECOND, NULL, &unused) !=
        ONELOCK_OK) {
        return;
    }
    /* The mutex also keeps a fork from copying the connection. */
    pthread_mutex_lock(&database->mutex);
    signal_guard guard = block_size_signal();
    merge_database(source, database->path);
    signal_guard_end(&guard);
    pthread_mutex_unlock(&database->mutex);
}

static database_kind kind(void)
{
    return DATABASE_SQLITE;
}

__attribute__((visibility("default"))) const job_queue_driver onelock_queue = {
    DRIVER_ABI,
    kind,
    run,
    run_blocking,
    .open = open_database,
    .close = close_database,
    .merge = merge,
    .version = sqlite3_libversion_number,
};
