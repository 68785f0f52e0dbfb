/* A native lock needs the same server connection for as long as it is held. Some poolers and proxies keep a
 * client on one server connection, and others change it after each transaction. Both kinds give a connection
 * id of their own in the handshake, so telling them apart takes a second client for a moment. */
#include "stores/sql/store.h"

#include <poll.h>

/* A second client that has had no reply for this long is waiting for one of the pooler's connections. */
#define QUEUED_AFTER (500 * MILLISECOND)
#define NOTIFICATION_TIMEOUT (2 * SECOND)

enum {
    /* A pooler that alternates between two connections gives the same id on every second statement. */
    ID_CHECKS = 2
};

onelock_status refuse_pooler(onelock_error *error)
{
    return error_set(
        error, ONELOCK_UNSUPPORTED,
        "a pooler or proxy shares the server's connections between its clients, and would separate locks "
        "from their holders: connect to the server itself%s, or add method=table to the URL",
        sql_statements[SQL_PROBE_ID] ? " or to a pooler in session mode" : "");
}

static onelock_status check_same_id(sql_connection *connection, nanos deadline, onelock_error *error)
{
    onelock_status status = ONELOCK_OK;
    for (int i = 0; i < ID_CHECKS && status == ONELOCK_OK; i++) {
        sql_query id = {.statement = SQL_PROBE_ID};
        status = connection_run(connection, &id, deadline, error);
        if (status == ONELOCK_OK && id.numbers[0] != connection->id) {
            return refuse_pooler(error);
        }
    }
    return status;
}

/* An idle client gets a notification only if it keeps its server connection between transactions. */
static onelock_status check_notification(sql_connection *own, sql_connection *other, nanos deadline,
                                         onelock_error *error)
{
    onelock_status status = connection_run_plain(own, SQL_PROBE_LISTEN, deadline, error);
    if (status != ONELOCK_OK ||
        (status = connection_run_plain(other, SQL_PROBE_NOTIFY, deadline, error)) != ONELOCK_OK) {
        return status;
    }
    bool notified = socket_wait(own->fd, POLLIN, earlier(deadline, clock_now() + NOTIFICATION_TIMEOUT));
    status = connection_run_plain(own, SQL_PROBE_UNLISTEN, deadline, error);
    return status == ONELOCK_OK && !notified ? refuse_pooler(error) : status;
}

/* The ids are compared first. That detects most poolers that share connections, and unlike LISTEN it leaves
 * nothing on a connection that another client may get. */
static onelock_status compare_clients(sql_connection *own, sql_connection *other, nanos deadline,
                                      onelock_error *error)
{
    sql_query id = {.statement = SQL_PROBE_ID};
    onelock_status status = connection_run(other, &id, earlier(deadline, clock_now() + QUEUED_AFTER), error);
    if (status == ONELOCK_OK && id.numbers[0] == own->id) {
        return refuse_pooler(error);
    }
    if ((status != ONELOCK_OK && !other->reply_pending) ||
        (status = check_same_id(own, deadline, error)) != ONELOCK_OK) {
        return status;
    }
    /* If the other client is still queued, the pooler has no connection left. A pooler that shares
     * connections would have given it ours, which is idle. */
    nanos queued_at = clock_now() + QUEUED_AFTER;
    if (connection_catch_up(other, earlier(deadline, queued_at), error) != ONELOCK_OK) {
        return other->reply_pending && queued_at < deadline ? ONELOCK_OK : error->status;
    }
    return check_notification(own, other, deadline, error);
}

onelock_status pooler_check(sql_connection *connection, nanos deadline, onelock_error *error)
{
    if (!sql_statements[SQL_PROBE_ID]) {
        return refuse_pooler(error);
    }
    sql_connection *other = connect_to_primary(connection->store, deadline, error);
    onelock_status status = other ? compare_clients(connection, other, deadline, error) : error->status;
    connection_close(other);
    return status;
}
