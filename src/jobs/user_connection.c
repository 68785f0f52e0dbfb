/* Checks that an application's own connection reaches the same database as the store. */
#include "driver/transaction_scope.h"

#include "base/error.h"
#include "jobs/queue.h"

#include <stdio.h>
#include <sys/stat.h>

static void read_identity(const char *const *cells, void *data)
{
    database_identity *identity = data;
    identity->is_primary = cell_number(cells[0]) == 1;
    snprintf(identity->server, sizeof identity->server, "%s", cells[1]);
    snprintf(identity->name, sizeof identity->name, "%s", cells[2]);
    identity->packet_limit = (size_t)later(cell_number(cells[3]), 0);
}

static void read_schema(const char *const *cells, void *schema)
{
    snprintf(schema, SCHEMA_NAME_SIZE, "%s", cells[0]);
}

static onelock_status run_on_connection(const queue *queue, void *connection, sql_query *query,
                                        onelock_error *error)
{
    onelock_error failure;
    onelock_status status =
        queue->table.driver->run_on_connection(connection, &(database_identity){0}, query, &failure);
    return status == ONELOCK_OK ? status : error_copy(error, &failure);
}

static void cache_identity(queue_state *state, const database_identity *identity)
{
    pthread_mutex_lock(&state->mutex);
    state->database = *identity;
    pthread_mutex_unlock(&state->mutex);
}

static database_identity cached_identity(queue_state *state)
{
    pthread_mutex_lock(&state->mutex);
    database_identity identity = state->database;
    pthread_mutex_unlock(&state->mutex);
    return identity;
}

void queue_clear_cache(queue *queue)
{
    queue->state->table_exists = queue->state->key_table_exists = false;
    cache_identity(queue->state, &(database_identity){0});
}

static onelock_status identify_store(queue *queue, database_identity *identity, onelock_error *error)
{
    database_identity found = {0};
    onelock_status status =
        queue_read(queue, &(sql_query){SQL_IDENTIFY_STORE, .read_row = read_identity, .data = &found}, error);
    if (status == ONELOCK_OK && strcmp(found.server, identity->server) != 0) {
        *identity = found;
        queue->state->table_exists = queue->state->key_table_exists = false;
        cache_identity(queue->state, identity);
    }
    return status;
}

/* `schema` is a member of *identity. It is looked up unless it is already known. */
static onelock_status find_schema(queue *queue, sql_statement statement, const database_identity *identity,
                                  char *schema, onelock_error *error)
{
    if (*schema || queue->table.driver->kind() != DATABASE_POSTGRES) {
        return ONELOCK_OK;
    }
    onelock_status status =
        queue_read(queue, &(sql_query){statement, .read_row = read_schema, .data = schema}, error);
    if (status == ONELOCK_OK && !*schema) {
        return error_set(error, ONELOCK_INVALID, "no schema of the store's search_path exists: create one");
    }
    cache_identity(queue->state, identity);
    return status;
}

/* Sets *ours to the store's database and *theirs to the connection's. The store is asked only at first, and
 * when the servers differ, as they do after a switchover. */
static onelock_status identify_both(queue *queue, void *connection, database_identity *ours,
                                    database_identity *theirs, onelock_error *error)
{
    *theirs = (database_identity){.is_primary = true};
    onelock_status status = run_on_connection(
        queue, connection, &(sql_query){SQL_IDENTIFY_DATABASE, .read_row = read_identity, .data = theirs},
        error);
    if (status != ONELOCK_OK) {
        return status;
    }
    if (!theirs->is_primary) {
        return error_set(error, ONELOCK_UNAVAILABLE, "on your connection, " READ_ONLY_CAUSE);
    }
    *ours = cached_identity(queue->state);
    return strcmp(ours->server, theirs->server) == 0 ? ONELOCK_OK : identify_store(queue, ours, error);
}

/* The nodes of a Galera or multi-primary cluster share their tables. */
static bool is_in_cluster(const queue *queue, void *connection)
{
    sql_query query = {.statement = SQL_FIND_CLUSTER};
    return queue->table.driver->kind() == DATABASE_MYSQL &&
           run_on_connection(queue, connection, &query, NULL) == ONELOCK_OK && query.rows > 0;
}

static onelock_status other_server(const queue *queue, onelock_error *error)
{
    return error_set(error, ONELOCK_INVALID, "your connection is to another server than the store %.200s",
                     queue->store->name);
}

static onelock_status check_database(const database_identity *ours, const database_identity *theirs,
                                     onelock_error *error)
{
    if (strcmp(ours->name, theirs->name) == 0) {
        return ONELOCK_OK;
    }
    return error_set(error, ONELOCK_INVALID,
                     "your connection is to the database \"%.192s\", and the store is in \"%.192s\"",
                     theirs->name, ours->name);
}

typedef struct file_search {
    const sql_query *query;
    const char *path;
    bool is_first;
} file_search;

static void compare_file(const char *const *cells, void *data)
{
    file_search *search = data;
    struct stat ours;
    struct stat theirs;
    search->is_first |= search->query->rows == 1 && stat(search->path, &ours) == 0 &&
                        stat(cells[2], &theirs) == 0 && ours.st_dev == theirs.st_dev &&
                        ours.st_ino == theirs.st_ino;
}

/* The second statement reads the database, and a transaction that has read does not wait for SQLite's write
 * lock. So it runs only if the store's file is not the connection's main database. */
static onelock_status check_file(const queue *queue, void *connection, onelock_error *error)
{
    sql_query query;
    file_search search = {&query, queue->table.path, false};
    const sql_statement statements[] = {SQL_LIST_FILES, SQL_LIST_JOB_FILES};
    for (size_t i = 0; i < sizeof statements / sizeof *statements; i++) {
        query = (sql_query){statements[i], .read_row = compare_file, .data = &search};
        onelock_status status = run_on_connection(queue, connection, &query, error);
        if (status != ONELOCK_OK || search.is_first) {
            return status;
        }
    }
    return error_set(error, ONELOCK_INVALID, "your connection is to another file than the store's %.300s",
                     queue->table.path);
}

/* Runs on the store's own connection. Creating a table would end the caller's transaction on MySQL, and a
 * missing one would abort it on PostgreSQL. */
static onelock_status prepare_table(queue *queue, onelock_error *error)
{
    if (queue->state->table_exists) {
        return ONELOCK_OK;
    }
    sql_query touch = {SQL_TOUCH_JOBS, .then = &(sql_query){.statement = SQL_ADVANCE_IDS}};
    onelock_status status = queue_read(queue, &touch, error);
    if (status == ONELOCK_OK) {
        queue->state->table_exists = true;
    }
    return status;
}

onelock_status queue_prepare_keys(queue *queue, database_identity *database, onelock_error *error)
{
    if (!queue->state->key_table_exists) {
        onelock_status status = queue_read(queue, &(sql_query){.statement = SQL_TOUCH_JOB_KEYS}, error);
        if (status != ONELOCK_OK) {
            return status;
        }
        queue->state->key_table_exists = true;
    }
    return database ? find_schema(queue, SQL_FIND_JOB_KEY_SCHEMA, database, database->job_key_schema, error)
                    : ONELOCK_OK;
}

static onelock_status check_kind(const queue *queue, database_kind kind, const void *connection,
                                 onelock_error *error)
{
    return connection && queue->table.driver->kind() == kind
               ? ONELOCK_OK
               : error_set(error, ONELOCK_INVALID, "that is not a connection to the database of %.200s",
                           queue->store->name);
}

static onelock_status check_server(queue *queue, void *connection, database_identity *ours,
                                   onelock_error *error)
{
    database_identity theirs;
    onelock_status status = identify_both(queue, connection, ours, &theirs, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    if (strcmp(ours->server, theirs.server) != 0 && !is_in_cluster(queue, connection)) {
        return other_server(queue, error);
    }
    ours->packet_limit = theirs.packet_limit;
    return check_database(ours, &theirs, error);
}

onelock_status queue_check_connection(queue *queue, database_kind kind, void *connection,
                                      database_identity *database, onelock_error *error)
{
    *database = (database_identity){0};
    onelock_status status = check_kind(queue, kind, connection, error);
    if (status == ONELOCK_OK && kind != DATABASE_SQLITE) {
        status = check_server(queue, connection, database, error);
    }
    if (status != ONELOCK_OK || (status = prepare_table(queue, error)) != ONELOCK_OK) {
        return status;
    }
    return kind == DATABASE_SQLITE
               ? check_file(queue, connection, error)
               : find_schema(queue, SQL_FIND_JOB_SCHEMA, database, database->job_schema, error);
}

static onelock_status find_scope(queue *queue, database_kind kind, void *connection, transaction_scope *scope,
                                 onelock_error *error)
{
    onelock_status status = check_kind(queue, kind, connection, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    if (scope->has_keys && !queue->table.has_native_locks) {
        return error_set(
            error, ONELOCK_INVALID,
            "the store has method=table, whose locks a transaction's keys do not exclude: use the "
            "native method, or lock a row");
    }
    database_identity ours;
    database_identity theirs;
    status = identify_both(queue, connection, &ours, &theirs, error);
    scope->is_read_only = !theirs.is_primary;
    if (status != ONELOCK_OK) {
        return status;
    }
    if (strcmp(ours.server, theirs.server) != 0) {
        return other_server(queue, error);
    }
    /* MySQL's named locks belong to the whole server. */
    if (kind == DATABASE_POSTGRES || scope->has_row) {
        status = check_database(&ours, &theirs, error);
    }
    if (status == ONELOCK_OK && scope->has_row) {
        status = find_schema(queue, SQL_FIND_ROW_SCHEMA, &ours, ours.row_schema, error);
    }
    memcpy(scope->prefix, queue->store->prefix, sizeof scope->prefix);
    memcpy(scope->row_schema, ours.row_schema, sizeof scope->row_schema);
    return status;
}

onelock_status onelock_transaction_scope_(onelock_store *store, database_kind kind, void *connection,
                                          transaction_scope *scope, onelock_error *error)
{
    if (!store->driver->sql_admin) {
        return error_set(error, ONELOCK_INVALID,
                         "a transaction cannot exclude the locks of %.200s, which is not in its database",
                         store->name);
    }
    queue queue;
    onelock_status status = queue_enter(&queue, store, error);
    return status == ONELOCK_OK
               ? queue_leave(&queue, find_scope(&queue, kind, connection, scope, error), error)
               : status;
}
