/* The statements about a connection's locks. */
#include "stores/sql/native_method/native.h"

#include <stdlib.h>

/* Microseconds since 1970, from a time in UTC such as 2025-01-31 23:59:59.000001. */
static int64_t parse_time(const char *text)
{
    long parts[7] = {0};
    char *end = NULL;
    for (size_t i = 0; i < sizeof parts / sizeof *parts && (!end || *end); i++) {
        parts[i] = strtol(end ? end + 1 : text, &end, 10);
    }
    struct tm time = {.tm_year = (int)parts[0] - 1900,
                      .tm_mon = (int)parts[1] - 1,
                      .tm_mday = (int)parts[2],
                      .tm_hour = (int)parts[3],
                      .tm_min = (int)parts[4],
                      .tm_sec = (int)parts[5]};
    return (int64_t)timegm(&time) * 1000000 + parts[6];
}

typedef struct lock_reply {
    sql_query *query;
    hold_list *list; /* or NULL */
    bool has_setting;
    bool read_only;
} lock_reply;

static void read_lock_reply(const char *const *cells, void *data)
{
    lock_reply *reply = data;
    const sql_query *query = reply->query;
    reply->has_setting = *cells[1];
    reply->read_only |= strcmp(cells[1], "0") != 0 && strcasecmp(cells[1], "off") != 0;
    if (reply->list && query->rows <= reply->list->count) {
        int64_t result = cell_number(cells[0]);
        bool is_try = query->statement == SQL_TRY_LOCK || query->statement == SQL_TRY_LOCKS;
        reply->list->results[query->rows - 1] =
            is_try && result == 1 && *cells[2] ? parse_time(cells[2]) : result;
    }
}

static onelock_status run_checked(native_connection *connection, hold_list *list, sql_query *query,
                                  nanos deadline, onelock_error *error)
{
    sql_connection *sql = connection->sql;
    bool takes_id =
        query->values[0].kind == VALUE_LOCKS || query->values[2].kind != VALUE_NONE || sql->behind_pooler;
    if (query->statement != SQL_PING && takes_id) {
        query->values[1] = (sql_value)NUMBER(sql->id);
    }
    lock_reply reply = {query, .list = list};
    query->read_row = read_lock_reply;
    query->data = &reply;
    onelock_status status = connection_run(sql, query, deadline, error);
    query->data = NULL;
    bool has_moved = query->rows == 0 || (query->statement == SQL_PING && query->numbers[0] != sql->id);
    /* A pooler has moved us to another of the server's connections. */
    if (status == ONELOCK_OK ? has_moved : sql->broken && status == ONELOCK_UNSUPPORTED) {
        connection->store->pooler_keeps_sessions = false;
        sql->broken = true;
        return refuse_pooler(error);
    }
    /* If the role is read-only by its own setting, the reply says nothing about the server. */
    if (status != ONELOCK_OK || sql->role_is_read_only) {
        return status;
    }
    bool read_only = reply.has_setting ? reply.read_only : sql->reported_read_only;
    return read_only ? connection_fail_demoted(sql, error) : ONELOCK_OK;
}

onelock_status native_run_checked(native_connection *connection, const char *name, sql_query *query,
                                  nanos deadline, onelock_error *error)
{
    if (name) {
        query->values[0] = (sql_value)LOCK(name);
    }
    return run_checked(connection, NULL, query, deadline, error);
}

onelock_status native_run_on_holds(native_connection *connection, hold_list *list, sql_query *query,
                                   nanos deadline, onelock_error *error)
{
    const char *names[BATCH_MAX];
    for (size_t i = 0; i < list->count; i++) {
        names[i] = list->holds[i]->name;
        list->results[i] = -1;
    }
    bool takes_one = query->statement == SQL_TRY_LOCK || query->statement == SQL_UNLOCK;
    query->values[0] =
        takes_one ? (sql_value)LOCK(list->holds[0]->name) : (sql_value)LOCKS(names, list->count);
    onelock_status status = run_checked(connection, list, query, deadline, error);
    query->values[0].list = NULL;
    return status;
}

onelock_status native_unlock(native_connection *connection, hold_list *list, nanos deadline,
                             onelock_error *error)
{
    sql_query unlock = {.statement = list->count > 1 ? SQL_UNLOCK_MANY : SQL_UNLOCK};
    onelock_status status = native_run_on_holds(connection, list, &unlock, deadline, error);
    pthread_mutex_lock(&connection->store->mutex);
    for (size_t i = 0; i < list->count && status == ONELOCK_OK; i++) {
        hold_remove(list->holds[i]);
        free(list->holds[i]);
    }
    pthread_mutex_unlock(&connection->store->mutex);
    return status;
}

onelock_status native_unlock_unwanted(native_connection *connection, nanos deadline, onelock_error *error)
{
    onelock_status status = connection_catch_up(connection->sql, deadline, error);
    while (status == ONELOCK_OK) {
        hold_list unwanted;
        pthread_mutex_lock(&connection->store->mutex);
        list_unwanted_holds(connection, &unwanted);
        pthread_mutex_unlock(&connection->store->mutex);
        if (unwanted.count == 0) {
            return ONELOCK_OK;
        }
        status = native_unlock(connection, &unwanted, deadline, error);
    }
    /* A server that refuses to unlock releases the lock only when the connection ends. A lack of memory
     * is no refusal, and must not cost the other locks. */
    connection->sql->broken |= !connection->sql->reply_pending && status != ONELOCK_EXHAUSTED;
    return status;
}

onelock_status native_ping(native_connection *connection, uint64_t *server_time, nanos deadline,
                           onelock_error *error)
{
    onelock_status status = native_borrow_holder(connection, deadline, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    sql_connection *sql = connection->sql;
    if (sql && (status = native_unlock_unwanted(connection, deadline, error)) == ONELOCK_OK) {
        sql_query ping = {.statement = SQL_PING};
        status = native_run_checked(connection, NULL, &ping, deadline, error);
        *server_time = (uint64_t)later(ping.numbers[2], 0);
    }
    status = !sql || sql->broken ? ONELOCK_LOST : status;
    native_return(connection);
    return status;
}
