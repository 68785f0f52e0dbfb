/* Sending a statement with its values as parameters, and reading what comes back. */
#include "base/error.h"
#include "net/endpoint.h"
#include "stores/postgres/link.h"
#include "stores/postgres/parameters.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PREPARED "EXECUTE "

/* Several statements go in one piece, so that each sees what was committed while the one before it waited.
 * With `keep`, the server parses and plans them once for the connection, which is closed after any failure.
 */
static bool send_pipelined(postgres_link *link, sql_statement which, const parameters *all, bool keep)
{
    PGconn *connection = link->connection;
    char *copy = strdup(link_statement(&link->link, which));
    bool sent = copy && PQenterPipelineMode(connection);
    for (char *rest = copy; sent && rest;) {
        const char *statement = strsep(&rest, ";");
        /* Reading a parameter takes a snapshot, after which BEGIN could not choose the isolation level. */
        int count = strchr(statement, '$') ? all->count : 0;
        if (keep) {
            char name[32];
            snprintf(name, sizeof name, "onelock_%d_%d", (int)which, (int)(statement - copy));
            sent =
                (link->is_prepared[which] || PQsendPrepare(connection, name, statement, count, all->types)) &&
                PQsendQueryPrepared(connection, name, count, all->values, all->lengths, all->is_binary, 0);
        } else {
            sent = PQsendQueryParams(connection, statement, count, all->types, all->values, all->lengths,
                                     all->is_binary, 0);
        }
    }
    link->is_prepared[which] |= keep;
    free(copy);
    return sent;
}

static bool send_with(postgres_link *link, sql_statement which, const parameters *all, bool in_script)
{
    PGconn *connection = link->connection;
    const char *text = link_statement(&link->link, which);
    if (in_script || (all->count > 0 && strchr(text, ';'))) {
        return send_pipelined(link, which, all, in_script && !link->link.pooled);
    }
    if (strncmp(text, PREPARED, strlen(PREPARED)) == 0) {
        return PQsendQueryPrepared(connection, text + strlen(PREPARED), all->count, all->values, all->lengths,
                                   all->is_binary, 0);
    }
    if (all->count == 0) {
        return PQsendQuery(connection, text);
    }
    return PQsendQueryParams(connection, text, all->count, all->types, all->values, all->lengths,
                             all->is_binary, 0);
}

static sql_outcome out_of_memory(sql_outcome outcome, onelock_error *error)
{
    error_format(error, ONELOCK_EXHAUSTED, 0, "out of memory");
    return outcome;
}

static sql_outcome break_off(const postgres_link *link, onelock_error *error)
{
    explain_connection(link->connection, error);
    error->status = ONELOCK_UNAVAILABLE;
    return SQL_BROKEN;
}

static sql_outcome send_script(postgres_link *link, const sql_query *script, onelock_error *error)
{
    PGconn *connection = link->connection;
    bool sent = true;
    for (const sql_query *query = script; query && sent; query = query->then) {
        parameters all;
        bool complete = parameters_read(&all, query);
        sent = complete && send_with(link, query->statement, &all, script->then);
        parameters_free(&all);
        if (!complete) {
            return out_of_memory(query == script ? SQL_REFUSED : SQL_BROKEN, error);
        }
    }
    sent = sent && (PQpipelineStatus(connection) == PQ_PIPELINE_OFF || PQpipelineSync(connection));
    return sent ? SQL_DONE : break_off(link, error);
}

/* As a string, for the caller to free. NULL when out of memory. */
static char *decode_bytea(const char *text, size_t *length)
{
    unsigned char *bytes = PQunescapeBytea((const unsigned char *)text, length);
    char *string = bytes ? malloc(*length + 1) : NULL;
    if (string) {
        *(char *)mempcpy(string, bytes, *length) = '\0';
    }
    PQfreemem(bytes);
    return string;
}

/* False when out of memory. */
static bool read_row(const PGresult *result, int row, sql_query *query)
{
    int count = PQnfields(result) < COLUMNS_MAX ? PQnfields(result) : COLUMNS_MAX;
    const char *cells[COLUMNS_MAX] = {NULL};
    char *decoded[COLUMNS_MAX] = {NULL};
    size_t sizes[COLUMNS_MAX] = {0};
    bool complete = true;
    for (int i = 0; i < count; i++) {
        cells[i] = PQgetvalue(result, row, i);
        sizes[i] = (size_t)PQgetlength(result, row, i);
        if (PQftype(result, i) == TYPE_BYTEA) {
            cells[i] = decoded[i] = decode_bytea(cells[i], &sizes[i]);
            complete &= decoded[i] != NULL;
        }
    }
    if (complete) {
        query_add_row(query, cells, sizes, (size_t)count);
    }
    for (int i = 0; i < count; i++) {
        free(decoded[i]);
    }
    return complete;
}

static sql_outcome read_result(const PGresult *result, sql_query *query, onelock_error *error)
{
    if (PQresultStatus(result) != PGRES_TUPLES_OK && PQresultStatus(result) != PGRES_COMMAND_OK) {
        return explain_result(result, error);
    }
    for (int row = 0; row < PQntuples(result) && PQnfields(result) > 0; row++) {
        if (!read_row(result, row, query)) {
            return out_of_memory(SQL_REFUSED, error);
        }
    }
    return SQL_DONE;
}

/* Until PQgetResult would not block. */
static sql_outcome await_result(const postgres_link *link, nanos deadline, onelock_error *error)
{
    PGconn *connection = link->connection;
    while (PQisBusy(connection)) {
        int unsent = PQflush(connection);
        if (unsent >= 0 && !socket_wait(link->link.fd, unsent ? POLLIN | POLLOUT : POLLIN, deadline)) {
            return SQL_LATE;
        }
        if (unsent < 0 || !PQconsumeInput(connection)) {
            return break_off(link, error);
        }
    }
    return SQL_DONE;
}

sql_outcome link_exchange(sql_link *base, sql_query *query, nanos deadline, onelock_error *error)
{
    postgres_link *link = (postgres_link *)base;
    sql_outcome outcome = query ? send_script(link, query, error) : SQL_DONE;
    if (outcome != SQL_DONE) {
        return outcome;
    }
    while (outcome != SQL_BROKEN) {
        sql_outcome waited = await_result(link, deadline, error);
        if (waited != SQL_DONE) {
            return waited;
        }
        PGresult *result = PQgetResult(link->connection);
        if (!result && PQstatus(link->connection) != CONNECTION_OK) {
            return break_off(link, error);
        }
        if (!result && PQpipelineStatus(link->connection) == PQ_PIPELINE_OFF) {
            break;
        }
        if (result && PQresultStatus(result) == PGRES_PIPELINE_SYNC) {
            PQexitPipelineMode(link->connection);
        } else if (result && outcome == SQL_DONE) {
            outcome = read_result(result, query, error);
        }
        PQclear(result);
    }
    const char *read_only = PQparameterStatus(link->connection, "default_transaction_read_only");
    base->reported_read_only = read_only && strcmp(read_only, "on") == 0;
    return outcome;
}

/* The statements with `schema` before the job table's name, for the caller to free. NULL when out of memory.
 */
static char *qualify(const char *text, const char *schema)
{
    static const char table[] = " onelock_jobs_v1";
    size_t size = strlen(text) + 1;
    for (const char *at = text; (at = strstr(at, table)); at++) {
        size += strlen(schema) + 1;
    }
    char *qualified = malloc(size);
    char *end = qualified;
    for (const char *at; end && *schema && (at = strstr(text, table)); text = at + 1) {
        end = stpcpy(stpcpy(mempcpy(end, text, (size_t)(at + 1 - text)), schema), ".");
    }
    if (end) {
        stpcpy(end, text);
    }
    return qualified;
}

static sql_outcome run_blocking(PGconn *connection, const char *statement, const char *schema,
                                const parameters *all, sql_query *reader, onelock_error *error)
{
    char *text = qualify(statement, schema);
    if (!text) {
        return out_of_memory(SQL_REFUSED, error);
    }
    PGresult *result =
        PQexecParams(connection, text, all->count, all->types, all->values, all->lengths, all->is_binary, 0);
    sql_outcome outcome = result ? read_result(result, reader, error)
                                 : break_off(&(postgres_link){.connection = connection}, error);
    PQclear(result);
    free(text);
    /* The server has just been seen to be the primary. */
    if (outcome == SQL_NOT_PRIMARY) {
        error_format(error, ONELOCK_INVALID, 0, "the connection's transaction is read-only");
        return SQL_REFUSED;
    }
    return outcome;
}

sql_outcome exchange_through(void *connection, const database_identity *database, sql_query *script,
                             onelock_error *error)
{
    sql_outcome outcome = SQL_DONE;
    for (const sql_query *query = script; query && outcome == SQL_DONE; query = query->then) {
        parameters all;
        char *copy = parameters_read(&all, query) ? strdup(sql_statements[query->statement]) : NULL;
        outcome = copy ? SQL_DONE : out_of_memory(SQL_REFUSED, error);
        for (char *rest = copy; rest && outcome == SQL_DONE;) {
            outcome = run_blocking(connection, strsep(&rest, ";"), database->job_schema, &all, script, error);
        }
        free(copy);
        parameters_free(&all);
    }
    return outcome;
}

void link_relay_releases(sql_link *base, driver_callbacks *host)
{
    PGconn *connection = ((postgres_link *)base)->connection;
    do {
        for (PGnotify *notice; (notice = PQnotifies(connection)); PQfreemem(notice)) {
            char hex[2 * NAME_LENGTH_MAX + 3];
            snprintf(hex, sizeof hex, "\\x%s", notice->extra);
            size_t length;
            char *name = decode_bytea(hex, &length);
            if (name) {
                host->wake(host, name, length, 0);
            }
            free(name);
        }
    } while (socket_wait(base->fd, POLLIN, NEVER) && PQconsumeInput(connection));
}
