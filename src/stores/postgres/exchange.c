/* Sending a statement with its values as parameters, and reading what comes back. */
#include "base/error.h"
#include "base/net.h"
#include "stores/postgres/link.h"
#include "stores/postgres/lock_key.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PREPARED "EXECUTE "

enum {
    TYPE_BYTEA = 17,
    TYPE_BIGINT = 20,
    TYPE_BYTEA_ARRAY = 1001
};

typedef struct parameters {
    int count;
    Oid types[VALUES_MAX];
    const char *values[VALUES_MAX];
    int lengths[VALUES_MAX];
    int is_binary[VALUES_MAX];
    char numbers[VALUES_MAX][24];
    char *arrays[VALUES_MAX];
} parameters;

static char *write_word(char *out, size_t number)
{
    uint32_t word = htonl((uint32_t)number);
    return mempcpy(out, &word, sizeof word);
}

/* In the protocol's binary form. NULL when out of memory. */
static char *encode_array(const sql_value *value, int *length)
{
    size_t count = (size_t)value->number;
    /* Dimensions, whether there are NULLs, the items' type, how many, and the first one's index. */
    const size_t header[] = {1, 0, TYPE_BYTEA, count, 1};
    size_t header_words = sizeof header / sizeof *header;
    size_t size = (header_words + count) * sizeof(uint32_t);
    for (size_t i = 0; i < count; i++) {
        size += strlen(value->list[i]);
    }
    char *array = malloc(size);
    if (!array) {
        return NULL;
    }
    char *end = array;
    for (size_t i = 0; i < header_words; i++) {
        end = write_word(end, header[i]);
    }
    for (size_t i = 0; i < count; i++) {
        end = mempcpy(write_word(end, strlen(value->list[i])), value->list[i], strlen(value->list[i]));
    }
    *length = (int)size;
    return array;
}

/* False when out of memory. */
static bool add_parameter(parameters *all, const sql_value *value)
{
    int i = all->count++;
    if (value->kind == VALUE_BYTES) {
        all->types[i] = TYPE_BYTEA;
        all->values[i] = value->bytes;
        all->lengths[i] = (int)value->number;
        all->is_binary[i] = 1;
    } else if (value->kind == VALUE_LIST) {
        all->types[i] = TYPE_BYTEA_ARRAY;
        all->values[i] = all->arrays[i] = encode_array(value, &all->lengths[i]);
        all->is_binary[i] = 1;
    } else {
        snprintf(all->numbers[i], sizeof all->numbers[i], "%" PRId64,
                 value->kind == VALUE_LOCK ? lock_key_of(value->bytes) : value->number);
        all->types[i] = TYPE_BIGINT;
        all->values[i] = all->numbers[i];
    }
    return all->values[i];
}

/* Several statements go in one piece, so that each sees what was committed while the one before it waited. */
static bool send_pipeline(PGconn *connection, const char *text, const parameters *all)
{
    char *copy = strdup(text);
    bool sent = copy && PQenterPipelineMode(connection);
    for (char *rest = copy; sent && rest;) {
        sent = PQsendQueryParams(connection, strsep(&rest, ";"), all->count, all->types, all->values,
                                 all->lengths, all->is_binary, 0);
    }
    free(copy);
    return sent && PQpipelineSync(connection);
}

static bool send_with(PGconn *connection, const char *text, const parameters *all)
{
    if (strncmp(text, PREPARED, strlen(PREPARED)) == 0) {
        return PQsendQueryPrepared(connection, text + strlen(PREPARED), all->count, all->values, all->lengths,
                                   all->is_binary, 0);
    }
    if (all->count == 0) {
        return PQsendQuery(connection, text);
    }
    if (strchr(text, ';')) {
        return send_pipeline(connection, text, all);
    }
    return PQsendQueryParams(connection, text, all->count, all->types, all->values, all->lengths,
                             all->is_binary, 0);
}

static sql_outcome break_off(const postgres_link *link, onelock_error *error)
{
    explain_connection(link->connection, error);
    error->status = ONELOCK_UNAVAILABLE;
    return SQL_BROKEN;
}

static sql_outcome send_query(const postgres_link *link, const sql_query *query, onelock_error *error)
{
    parameters all = {0};
    bool complete = true;
    while (complete && all.count < VALUES_MAX && query->values[all.count].kind != VALUE_NONE) {
        complete = add_parameter(&all, &query->values[all.count]);
    }
    bool sent = complete && send_with(link->connection, sql_statements[query->statement], &all);
    for (int i = 0; i < all.count; i++) {
        free(all.arrays[i]);
    }
    if (!complete) {
        error_format(error, ONELOCK_EXHAUSTED, 0, "out of memory");
        return SQL_REFUSED;
    }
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
            error_format(error, ONELOCK_EXHAUSTED, 0, "out of memory");
            return SQL_REFUSED;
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
        if (unsent >= 0 && !net_await(link->link.fd, unsent ? POLLIN | POLLOUT : POLLIN, deadline)) {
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
    const postgres_link *link = (postgres_link *)base;
    sql_outcome outcome = query ? send_query(link, query, error) : SQL_DONE;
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
    return outcome;
}

void link_relay_releases(sql_link *base, driver_host *host)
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
    } while (net_await(base->fd, POLLIN, NEVER) && PQconsumeInput(connection));
}
