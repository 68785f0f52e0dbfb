#include "stores/sql/session.h"

#include "base/error.h"
#include "stores/sql/dial.h"

#include <poll.h>

onelock_status session_open(session *session, sql_settings *settings, nanos deadline, onelock_error *error)
{
    *session = (struct session){0};
    sql_query identify = {.statement = SQL_IDENTIFY};
    onelock_status status = dial(settings, deadline, &session->link, error);
    if (status == ONELOCK_OK) {
        status = session_ask(session, &identify, deadline, error);
    }
    if (status != ONELOCK_OK) {
        session_close(session);
        return status;
    }
    session->id = identify.numbers[0];
    session->read_only = identify.numbers[1] == 1;
    /* A handshake has room for 32 bits. */
    session->link->pooled = (uint32_t)session->id != (uint32_t)session->link->announced_id;
    return ONELOCK_OK;
}

void session_close(session *session)
{
    if (session->link) {
        the_dialect.close(session->link);
    }
    *session = (struct session){0};
}

static onelock_status exchange(session *session, sql_query *query, nanos deadline, onelock_error *error)
{
    session->outcome = the_dialect.exchange(session->link, query, deadline, error);
    session->owed = session->outcome == SQL_LATE;
    session->broken = session->outcome == SQL_BROKEN;
    if (session->owed) {
        return error_set(error, ONELOCK_UNAVAILABLE, "no reply in time");
    }
    return session->outcome == SQL_DONE ? ONELOCK_OK : error->status;
}

onelock_status session_catch_up(session *session, nanos deadline, onelock_error *error)
{
    if (!session->link || session->broken) {
        return error_set(error, ONELOCK_UNAVAILABLE, "the connection has ended");
    }
    onelock_status status = session->owed ? exchange(session, NULL, deadline, error) : ONELOCK_OK;
    return session->owed || session->broken ? status : ONELOCK_OK;
}

onelock_status session_ask(session *session, sql_query *query, nanos deadline, onelock_error *error)
{
    query_reset(query);
    onelock_status status = session_catch_up(session, deadline, error);
    return status == ONELOCK_OK ? exchange(session, query, deadline, error) : status;
}

bool session_has_ended(const session *session)
{
    if (!session->link || session->broken) {
        return session->broken;
    }
    /* A server speaks unasked only to say that it is hanging up. */
    struct pollfd watch = {.fd = session->link->fd, .events = session->owed ? POLLRDHUP : POLLIN};
    return poll(&watch, 1, 0) > 0;
}
