/* The statements about a lane's locks. */
#include "base/error.h"
#include "stores/sql/native.h"
#include "stores/sql/pooler.h"

#include <stdlib.h>

/* Microseconds since 1970, from a time in UTC such as 2025-01-31 23:59:59.000001. */
static int64_t read_time(const char *text)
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
    bool has_setting;
    bool read_only;
} lock_reply;

static void read_lock_reply(const char *const *cells, void *data)
{
    lock_reply *reply = data;
    sql_query *query = reply->query;
    reply->has_setting = *cells[1];
    reply->read_only = strcmp(cells[1], "0") != 0 && strcasecmp(cells[1], "off") != 0;
    if (query->statement == SQL_TRY_LOCK && query->numbers[0] == 1 && *cells[2]) {
        query->numbers[0] = read_time(cells[2]);
    }
}

onelock_status lane_ask(lane *lane, const char *name, sql_query *query, nanos deadline, onelock_error *error)
{
    session *session = &lane->session;
    if (name) {
        bool takes_id = query->values[2].kind != VALUE_NONE || (session->link && session->link->pooled);
        query->values[0] = (sql_value)LOCK(name);
        query->values[1] = takes_id ? (sql_value)NUMBER(session->id) : (sql_value){.kind = VALUE_NONE};
    }
    lock_reply reply = {.query = query};
    query->read_row = read_lock_reply;
    query->data = &reply;
    onelock_status status = session_ask(session, query, deadline, error);
    query->data = NULL;
    bool has_moved = query->rows == 0 || (query->statement == SQL_PING && query->numbers[0] != session->id);
    /* Something in between has moved us to another of the server's connections. */
    if (status == ONELOCK_OK ? has_moved : session->broken && status == ONELOCK_UNSUPPORTED) {
        lane->store->pooler_keeps_sessions = false;
        session->broken = true;
        return refuse_pooler(error);
    }
    /* A role's own setting hides the server's. */
    if (status != ONELOCK_OK || session->role_is_read_only) {
        return status;
    }
    bool read_only = reply.has_setting ? reply.read_only : session->link->reported_read_only;
    return read_only ? session_end_demoted(session, error) : ONELOCK_OK;
}

onelock_status lane_unlock(lane *lane, hold *hold, nanos deadline, onelock_error *error)
{
    sql_query unlock = {.statement = SQL_UNLOCK};
    onelock_status status = lane_ask(lane, hold->name, &unlock, deadline, error);
    pthread_mutex_lock(&lane->store->mutex);
    hold->wanted_until = 0;
    if (status == ONELOCK_OK) {
        hold_unlist(hold);
        free(hold);
        status = unlock.numbers[0] == 1 ? ONELOCK_OK : ONELOCK_LOST;
    }
    pthread_mutex_unlock(&lane->store->mutex);
    return status;
}

onelock_status lane_tidy(lane *lane, nanos deadline, onelock_error *error)
{
    onelock_status status = session_catch_up(&lane->session, deadline, error);
    while (status == ONELOCK_OK || status == ONELOCK_LOST) {
        pthread_mutex_lock(&lane->store->mutex);
        hold *unwanted = hold_on(lane, false);
        pthread_mutex_unlock(&lane->store->mutex);
        if (!unwanted) {
            return ONELOCK_OK;
        }
        status = lane_unlock(lane, unwanted, deadline, error);
    }
    /* A server that refuses to unlock gives the lock up only with the connection. */
    lane->session.broken |= !lane->session.owed;
    return status;
}

onelock_status lane_prolong(lane *lane, nanos deadline, onelock_error *error)
{
    onelock_status status = lane_enter(lane, deadline, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    session *session = &lane->session;
    if ((status = lane_tidy(lane, deadline, error)) == ONELOCK_OK) {
        status = lane_ask(lane, NULL, &(sql_query){.statement = SQL_PING}, deadline, error);
    }
    status = !session->link || session->broken ? ONELOCK_LOST : status;
    lane_leave(lane);
    return status;
}
