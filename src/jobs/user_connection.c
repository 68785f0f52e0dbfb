#include "jobs/user_connection.h"

#include "base/error.h"

#include <stdio.h>
#include <sys/stat.h>

/* ---- On the store's own connection ---- */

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

/* Creating a table would end the caller's transaction on MySQL, and a missing one would abort it on
 * PostgreSQL. */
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

onelock_status queue_prepare_keys(queue *queue, onelock_error *error)
{
    if (queue->state->key_table_exists) {
        return ONELOCK_OK;
    }
    onelock_status status = queue_read(queue, &(sql_query){.statement = SQL_TOUCH_JOB_KEYS}, error);
    if (status == ONELOCK_OK) {
        queue->state->key_table_exists = true;
    }
    return status;
}

onelock_status queue_check_kind(const queue *queue, database_kind kind, const void *connection,
                                onelock_error *error)
{
    return connection && queue->table.driver->kind() == kind
               ? ONELOCK_OK
               : error_set(error, ONELOCK_INVALID, "that is not a connection to the database of %.200s",
                           queue->store->name);
}

/* ---- SQLite ---- */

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
    onelock_error failure;
    file_search search = {&query, queue->table.path, false};
    const sql_statement statements[] = {SQL_LIST_FILES, SQL_LIST_JOB_FILES};
    for (size_t i = 0; i < sizeof statements / sizeof *statements; i++) {
        query = (sql_query){statements[i], .read_row = compare_file, .data = &search};
        onelock_status status = queue->table.driver->run_on_connection(connection, &query, &failure);
        if (status != ONELOCK_OK || search.is_first) {
            return status == ONELOCK_OK ? status : error_copy(error, &failure);
        }
    }
    return error_set(error, ONELOCK_INVALID, "your connection is to another file than the store's %.300s",
                     queue->table.path);
}

onelock_status queue_check_file(queue *queue, void *connection, onelock_error *error)
{
    onelock_status status = queue_check_kind(queue, DATABASE_SQLITE, connection, error);
    if (status == ONELOCK_OK) {
        status = prepare_table(queue, error);
    }
    return status == ONELOCK_OK ? check_file(queue, connection, error) : status;
}

/* ---- The steps for MySQL and PostgreSQL, from the last to the first ---- */

static void finish(connection_check *check, onelock_status status)
{
    check->done(check->data, status);
}

static onelock_status prepare_tables(connection_check *check, queue *queue, onelock_error *error)
{
    database_identity *ours = &check->ours;
    onelock_status status = ONELOCK_OK;
    if (check->uses & USES_LOCK_ROW) {
        status = find_schema(queue, SQL_FIND_ROW_SCHEMA, ours, ours->row_schema, error);
    }
    if (status == ONELOCK_OK && check->uses & USES_JOBS &&
        (status = prepare_table(queue, error)) == ONELOCK_OK) {
        status = find_schema(queue, SQL_FIND_JOB_SCHEMA, ours, ours->job_schema, error);
    }
    if (status == ONELOCK_OK && check->uses & USES_JOB_KEYS &&
        (status = queue_prepare_keys(queue, error)) == ONELOCK_OK) {
        status = find_schema(queue, SQL_FIND_JOB_KEY_SCHEMA, ours, ours->job_key_schema, error);
    }
    return status;
}

static void ask_store_for_tables(void *data, const onelock_sql_reply *reply)
{
    (void)reply;
    connection_check *check = data;
    onelock_error *error = check->script.error;
    queue queue;
    onelock_status status = queue_enter(&queue, check->queue.store, error);
    if (status == ONELOCK_OK) {
        status = queue_leave(&queue, prepare_tables(check, &queue, error), error);
    }
    finish(check, status);
}

/* The uses for which prepare_tables has nothing to do. */
static unsigned prepared_uses(const connection_check *check)
{
    const queue_state *state = check->queue.state;
    bool has_no_schemas = check->script.call->kind == DATABASE_MYSQL;
    return USES_NAMED_LOCKS | (has_no_schemas || *check->ours.row_schema ? USES_LOCK_ROW : 0U) |
           (state->table_exists && (has_no_schemas || *check->ours.job_schema) ? USES_JOBS : 0U) |
           (state->key_table_exists && (has_no_schemas || *check->ours.job_key_schema) ? USES_JOB_KEYS : 0U);
}

static void compare_databases(connection_check *check)
{
    /* MySQL's named locks belong to the whole server. */
    bool needs_database = check->script.call->kind == DATABASE_POSTGRES || check->uses != USES_NAMED_LOCKS;
    check->ours.packet_limit = check->theirs.packet_limit;
    if (needs_database && strcmp(check->ours.name, check->theirs.name) != 0) {
        finish(check,
               error_set(check->script.error, ONELOCK_INVALID,
                         "your connection is to the database \"%.192s\", and the store is in \"%.192s\"",
                         check->theirs.name, check->ours.name));
    } else if (check->uses & ~prepared_uses(check)) {
        sql_call_ask(check->script.call, ONELOCK_SQL_ASK_STORE, ask_store_for_tables, check);
    } else {
        finish(check, ONELOCK_OK);
    }
}

static void refuse_other_server(connection_check *check)
{
    finish(check,
           error_set(check->script.error, ONELOCK_INVALID,
                     "your connection is to another server than the store %.200s", check->queue.store->name));
}

static void on_cluster(void *data, onelock_status status)
{
    connection_check *check = data;
    if (status == ONELOCK_OK && check->query.rows > 0) {
        compare_databases(check);
    } else {
        refuse_other_server(check);
    }
}

static void ask_store_for_identity(void *data, const onelock_sql_reply *reply)
{
    (void)reply;
    connection_check *check = data;
    onelock_error *error = check->script.error;
    queue queue;
    onelock_status status = queue_enter(&queue, check->queue.store, error);
    if (status == ONELOCK_OK) {
        status = queue_leave(&queue, identify_store(&queue, &check->ours, error), error);
    }
    if (status != ONELOCK_OK) {
        finish(check, status);
    } else if (strcmp(check->ours.server, check->theirs.server) == 0) {
        compare_databases(check);
    } else if (check->uses & USES_JOBS && check->script.call->kind == DATABASE_MYSQL) {
        /* The nodes of a Galera or multi-primary cluster share their tables, but not their locks. */
        check->query = (sql_query){.statement = SQL_FIND_CLUSTER};
        user_script_run(&check->script, &check->query, &(database_identity){0}, on_cluster, check);
    } else {
        refuse_other_server(check);
    }
}

/* The store is asked only at first, and when the servers differ, as they do after a switchover. */
static void on_identity(void *data, onelock_status status)
{
    connection_check *check = data;
    check->ours = cached_identity(check->queue.state);
    if (status != ONELOCK_OK || !*check->theirs.server) {
        finish(check, status != ONELOCK_OK ? status : reply_lacks_row(check->script.error));
    } else if (!check->theirs.is_primary) {
        check->is_read_only = true;
        finish(check,
               error_set(check->script.error, ONELOCK_UNAVAILABLE, "on your connection, " READ_ONLY_CAUSE));
    } else if (strcmp(check->ours.server, check->theirs.server) == 0) {
        compare_databases(check);
    } else {
        sql_call_ask(check->script.call, ONELOCK_SQL_ASK_STORE, ask_store_for_identity, check);
    }
}

static onelock_status check_store(connection_check *check, const onelock_sql_call *call, onelock_error *error)
{
    if (!(check->uses & USES_JOBS) && !call->store->driver->sql_admin) {
        return error_set(error, ONELOCK_INVALID,
                         "a transaction cannot exclude the locks of %.200s, which is not in its database",
                         call->store->name);
    }
    onelock_status status = queue_enter(&check->queue, call->store, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    status = queue_check_kind(&check->queue, call->kind, call, error);
    if (status == ONELOCK_OK && check->uses & USES_NAMED_LOCKS && !check->queue.table.has_native_locks) {
        status =
            error_set(error, ONELOCK_INVALID,
                      "the store has method=table, whose locks a transaction's keys do not exclude: use the "
                      "native method, or lock a row");
    }
    return queue_leave(&check->queue, status, error);
}

void connection_check_run(connection_check *check, onelock_sql_call *call, unsigned uses,
                          onelock_error *error, script_done_fn *done, void *data)
{
    check->uses = uses;
    check->done = done;
    check->data = data;
    onelock_status status = check_store(check, call, error);
    if (status != ONELOCK_OK) {
        finish(check, status);
        return;
    }
    check->script = (user_script){call, check->queue.table.driver, .error = error};
    check->query = (sql_query){SQL_IDENTIFY_DATABASE, .read_row = read_identity, .data = &check->theirs};
    user_script_run(&check->script, &check->query, &(database_identity){0}, on_identity, check);
}

void connection_check_free(connection_check *check)
{
    user_script_free(&check->script);
}
