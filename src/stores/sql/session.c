#include "stores/sql/session.h"

#include "base/error.h"
#include "stores/sql/dial.h"
#include "stores/sql/listener.h"

#include <poll.h>

static onelock_status refuse_read_only(onelock_error *error)
{
    return error_set(error, ONELOCK_UNAVAILABLE,
                     "the server is read-only, as a replica is: connect to the primary");
}

onelock_status session_set_up(session *session, int64_t id, nanos deadline, onelock_error *error)
{
    const sql_store *store = session->store;
    sql_query setup = {SQL_SET_UP_SESSION, .values = {NUMBER(store->timeout / MILLISECOND), NUMBER(id),
                                               NUMBER(store->lease / MILLISECOND)}};
    onelock_status status = session_ask(session, &setup, deadline, error);
    session->id = setup.numbers[0];
    bool read_only = session->read_only = setup.numbers[1] == 1;
    if (status == ONELOCK_OK && sql_statements[SQL_ADJUST_SESSION] && (read_only || setup.numbers[2] > 0)) {
        setup.statement = SQL_ADJUST_SESSION;
        status = session_ask(session, &setup, deadline, error);
        session->read_only = setup.numbers[0] == 1;
    }
    session->role_is_read_only = read_only && !session->read_only;
    return status;
}

onelock_status session_open_any(session *session, sql_store *store, nanos deadline, onelock_error *error)
{
    *session = (struct session){store, .outcome = SQL_BROKEN};
    onelock_status status = dial(store->settings, deadline, &session->link, error);
    if (status == ONELOCK_OK) {
        session->link->statements = store->schema ? store->schema->statements : NULL;
        status = session_set_up(session, session->link->announced_id, deadline, error);
    }
    if (status != ONELOCK_OK) {
        session_close(session);
        return status;
    }
    /* A handshake has room for 32 bits. */
    session->link->pooled = (uint32_t)session->id != (uint32_t)session->link->announced_id;
    return ONELOCK_OK;
}

static void compare_databases(const char *const *cells, void *refusal)
{
    if (strcmp(cells[0], cells[1]) != 0) {
        error_format(
            refusal, ONELOCK_INVALID, 0,
            "the URL names no database, so this role would lock in \"%.63s\" and the role \"%.63s\" in "
            "its own: name one, as in postgres://HOST/DATABASE",
            cells[0], cells[1]);
    }
}

onelock_status session_check_database(session *session, nanos deadline, onelock_error *error)
{
    if (!session->store->settings->scope.has_default_database) {
        return ONELOCK_OK;
    }
    onelock_error refusal = {0};
    sql_query first = {SQL_FIRST_ROLE_DATABASE, .read_row = compare_databases, .data = &refusal};
    onelock_status status = session_ask(session, &first, deadline, error);
    return status == ONELOCK_OK ? error_copy(error, &refusal) : status;
}

onelock_status session_open(session *session, sql_store *store, nanos deadline, onelock_error *error)
{
    onelock_status status = session_open_any(session, store, deadline, error);
    bool read_only = session->read_only;
    if (status == ONELOCK_OK) {
        status = read_only ? refuse_read_only(error) : session_check_database(session, deadline, error);
    }
    if (status != ONELOCK_OK) {
        session_close(session);
        session->outcome = read_only ? SQL_NOT_PRIMARY : SQL_BROKEN;
    }
    return status;
}

void session_close(session *session)
{
    if (session->link) {
        client_close(session->link);
    }
    *session = (struct session){0};
}

onelock_status session_end_demoted(session *session, onelock_error *error)
{
    session->outcome = SQL_NOT_PRIMARY;
    session->broken = true;
    listeners_reconnect(session->store);
    return refuse_read_only(error);
}

/* Whether it is the error that primary.sql causes on purpose, in any of the server's languages. */
static bool is_failed_check(const char *message)
{
    return strstr(message, "not the primary") || strstr(message, "18446744073709551615 +");
}

static onelock_status exchange(session *session, sql_query *query, nanos deadline, onelock_error *error)
{
    sql_outcome outcome = client_exchange(session->link, query, deadline, error);
    if (outcome == SQL_NOT_PRIMARY || (outcome == SQL_REFUSED && is_failed_check(error->message))) {
        session->owed = false;
        session->outcome = SQL_REFUSED;
        return session->role_is_read_only ? error_set(error, ONELOCK_DENIED,
                                                      "default_transaction_read_only is on for this role or "
                                                      "connection: use one that may write")
                                          : session_end_demoted(session, error);
    }
    session->outcome = outcome;
    session->owed = outcome == SQL_LATE;
    session->broken = outcome == SQL_BROKEN;
    if (session->owed) {
        return error_set(error, ONELOCK_UNAVAILABLE, "no reply in time");
    }
    return outcome == SQL_DONE ? ONELOCK_OK : error->status;
}

onelock_status session_catch_up(session *session, nanos deadline, onelock_error *error)
{
    if (!session->link || session->broken) {
        session->outcome = SQL_BROKEN;
        return error_set(error, ONELOCK_UNAVAILABLE, "the connection has ended");
    }
    onelock_status status = session->owed ? exchange(session, NULL, deadline, error) : ONELOCK_OK;
    if (session->needs_rollback && !session->owed && !session->broken) {
        session->needs_rollback = false;
        status = exchange(session, &(sql_query){.statement = SQL_ROLLBACK}, deadline, error);
        session->broken |= status != ONELOCK_OK && !session->owed;
    }
    return session->owed || session->broken ? status : ONELOCK_OK;
}

static bool begins_transaction(const sql_query *query)
{
    const char *text = sql_statements[query->statement];
    return query->then || (text && (strstr(text, "BEGIN ISOLATION") || strstr(text, "START TRANSACTION")));
}

onelock_status session_ask(session *session, sql_query *query, nanos deadline, onelock_error *error)
{
    query_reset(query);
    onelock_status status = session_catch_up(session, deadline, error);
    if (status != ONELOCK_OK || (status = exchange(session, query, deadline, error)) == ONELOCK_OK) {
        return status;
    }
    session->needs_rollback = session->in_transaction || begins_transaction(query);
    session->in_transaction = false;
    /* At once if it can be, because the transaction may have rows locked. */
    if (session->needs_rollback && !session->owed && !session->broken) {
        sql_outcome outcome = session->outcome;
        session_catch_up(session, deadline, &(onelock_error){0});
        session->outcome = outcome;
    }
    return status;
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
