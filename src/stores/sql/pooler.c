#include "stores/sql/pooler.h"

#include "base/error.h"
#include "net/endpoint.h"
#include "stores/sql/dial.h"
#include "stores/sql/store.h"

#include <poll.h>

/* A second client that has had no answer for this long is waiting for one of the pooler's connections. */
#define QUEUED_AFTER (500 * MILLISECOND)
#define NOTIFICATION_PATIENCE (2 * SECOND)

enum {
    /* A pooler that takes two connections in turn gives the first one again at the third statement. */
    ID_CHECKS = 2
};

onelock_status refuse_pooler(onelock_error *error)
{
    return error_set(
        error, ONELOCK_UNSUPPORTED,
        "a pooler or proxy shares the server's connections between its clients, and would part locks "
        "from their holders: connect to the server itself%s, or add method=table to the URL",
        sql_statements[SQL_PROBE_ID] ? " or to a pooler in session mode" : "");
}

static onelock_status run(session *session, sql_statement statement, nanos deadline, onelock_error *error)
{
    return session_ask(session, &(sql_query){.statement = statement}, deadline, error);
}

static onelock_status check_same_id(session *session, nanos deadline, onelock_error *error)
{
    onelock_status status = ONELOCK_OK;
    for (int i = 0; i < ID_CHECKS && status == ONELOCK_OK; i++) {
        sql_query id = {.statement = SQL_PROBE_ID};
        status = session_ask(session, &id, deadline, error);
        if (status == ONELOCK_OK && id.numbers[0] != session->id) {
            return refuse_pooler(error);
        }
    }
    return status;
}

/* Only a client that has a server connection between its transactions can get a notification then. */
static onelock_status check_notification(session *own, session *other, nanos deadline, onelock_error *error)
{
    onelock_status status = run(own, SQL_PROBE_LISTEN, deadline, error);
    if (status != ONELOCK_OK || (status = run(other, SQL_PROBE_NOTIFY, deadline, error)) != ONELOCK_OK) {
        return status;
    }
    bool heard = socket_wait(own->link->fd, POLLIN, earlier(deadline, clock_now() + NOTIFICATION_PATIENCE));
    status = run(own, SQL_PROBE_UNLISTEN, deadline, error);
    return status == ONELOCK_OK && !heard ? refuse_pooler(error) : status;
}

/* The ids come first. They show most poolers that share, and leave nothing on the connections of others. */
static onelock_status compare_clients(session *own, session *other, nanos deadline, onelock_error *error)
{
    sql_query id = {.statement = SQL_PROBE_ID};
    onelock_status status = session_ask(other, &id, earlier(deadline, clock_now() + QUEUED_AFTER), error);
    if (status == ONELOCK_OK && id.numbers[0] == own->id) {
        return refuse_pooler(error);
    }
    if ((status != ONELOCK_OK && !other->owed) ||
        (status = check_same_id(own, deadline, error)) != ONELOCK_OK) {
        return status;
    }
    /* A pooler with no connection left would have given ours to the other client, if it were free. */
    nanos patience = clock_now() + QUEUED_AFTER;
    if (session_catch_up(other, earlier(deadline, patience), error) != ONELOCK_OK) {
        return other->owed && patience < deadline ? ONELOCK_OK : error->status;
    }
    return check_notification(own, other, deadline, error);
}

onelock_status pooler_check(session *session, nanos deadline, onelock_error *error)
{
    if (!sql_statements[SQL_PROBE_ID]) {
        return refuse_pooler(error);
    }
    struct session other = {.store = session->store};
    onelock_status status = dial(session->store->settings, deadline, &other.link, error);
    if (status == ONELOCK_OK) {
        status = compare_clients(session, &other, deadline, error);
    }
    session_close(&other);
    return status;
}
